#!/usr/bin/env bash
# Installs into the folder $1 each program that the tests and checks need and that is not on PATH.
set -euo pipefail
dir=$1
export PATH=$dir/bin:$PATH

# Programs, with their conda-forge packages.
programs=(
	kube-apiserver:kubernetes-server=1.34.3
	kubectl:kubernetes-client=1.34.3
	kubeseal:kubeseal
	helm:kubernetes-helm=4
	buf:buf=1.66
	golangci-lint:golangci-lint=2.12
	actionlint:actionlint
	goreleaser:goreleaser=2.11
	cosign:cosign=3
	vault:vault
)
if [ "$(uname)" = Linux ]; then programs+=(bwrap:bubblewrap); fi

lacks() { ! command -v "$1" >/dev/null; }
need() { if lacks "$1"; then echo "Install $1, or put these on PATH: $2" >&2; exit 1; fi; }

names=() packages=()
for entry in "${programs[@]}"; do
	if lacks "${entry%%:*}"; then names+=("${entry%%:*}") packages+=("${entry#*:}"); fi
done
if [ ${#packages[@]} -gt 0 ]; then
	need micromamba "${names[*]}"
	echo "Installing ${names[*]} into $dir" >&2
	verb=create
	if [ -d "$dir/conda-meta" ]; then verb=install; fi
	micromamba "$verb" --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "${packages[@]}"
fi

# conda-forge has no promtool. Debian's package is unpacked here, which takes no root and starts no service.
if lacks prometheus || lacks promtool; then
	need apt-get "prometheus promtool"
	echo "Installing prometheus and promtool into $dir" >&2
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	mkdir -p "$work/lists/partial" "$dir/bin"
	apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
	(
		cd "$work"
		"${apt[@]}" update
		"${apt[@]}" download prometheus
		dpkg --extract prometheus_*.deb unpacked
		# Newer releases of Debian and Ubuntu give promtool a package of its own.
		if [ ! -e unpacked/usr/bin/promtool ]; then
			"${apt[@]}" download promtool
			dpkg --extract promtool_*.deb unpacked
		fi
	)
	install "$work/unpacked/usr/bin/prometheus" "$work/unpacked/usr/bin/promtool" "$dir/bin"
fi
