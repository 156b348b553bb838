package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestKindUpInstallsItsToolsFirst(t *testing.T) {
	t.Parallel()
	plan := testenv.Command{Program: "make", Args: []string{"--dry-run", "kind-up"}, Dir: testenv.Path(".")}.Run(t).OK(t)
	if tools, up := strings.Index(plan, "tools.sh"), strings.Index(plan, "up.sh"); tools < 0 || up < tools {
		t.Errorf("make would run:\n%s", plan)
	}
}

// Debian 12 has promtool in the package prometheus. Later releases, and Ubuntu's, have a package for it.
func TestPromtoolIsInstalledFromEitherPackage(t *testing.T) {
	t.Parallel()
	for name, packages := range map[string]map[string][]string{
		"one package":  {"prometheus": {"prometheus", "promtool"}},
		"two packages": {"prometheus": {"prometheus"}, "promtool": {"promtool"}},
	} {
		bin, archive, into := t.TempDir(), t.TempDir(), t.TempDir()
		script := func(path, text string) {
			must(0, os.MkdirAll(filepath.Dir(path), 0o755))
			must(0, os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755))
		}
		for pkg, programs := range packages {
			root := t.TempDir()
			must(0, os.Mkdir(filepath.Join(root, "DEBIAN"), 0o755))
			must(0, os.WriteFile(filepath.Join(root, "DEBIAN/control"), []byte("Package: "+pkg+"\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n"), 0o644))
			for _, program := range programs {
				script(filepath.Join(root, "usr/bin", program), "echo "+program)
			}
			testenv.Command{Program: "dpkg-deb", Args: []string{"--build", root, filepath.Join(archive, pkg+"_1_all.deb")}}.Run(t).OK(t)
		}
		script(filepath.Join(bin, "apt-get"), `for last; do :; done; [ "$last" = update ] || cp "`+archive+`/$last"_*.deb .`)
		script(filepath.Join(bin, "micromamba"), "true")
		// The PATH has nothing else, since this machine's may have promtool.
		for _, program := range strings.Fields("bash cp dpkg dpkg-deb id install mkdir mktemp rm tar uname") {
			must(0, os.Symlink(must(exec.LookPath(program)), filepath.Join(bin, program)))
		}
		testenv.Command{Program: testenv.Path("tools/make/tools.sh"), Args: []string{into}, Env: []string{"PATH=" + bin}}.Run(t).OK(t)
		if got := string(must(os.ReadFile(filepath.Join(into, "bin/promtool")))); !strings.Contains(got, "echo promtool") {
			t.Errorf("%s: promtool is %q", name, got)
		}
	}
}
