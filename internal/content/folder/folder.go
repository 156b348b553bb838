// Package folder builds one folder of a repository into resources. The folder is plain YAML or JSON, a
// kustomization or a Helm chart. A build runs in a child process, so that its cost is bounded. It starts no other
// program, uses no network, and reads nothing outside the repository.
//
// Start at Build in build.go, which is the parent's side. child.go has what the two processes exchange. In the
// child, builder.go walks the folder, and hands over to chart.go and kustomize.go.
package folder

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
)

// ErrMissing means that the repository has no such folder. Git keeps no empty folders, so this is
// also what removing a folder's last file looks like.
var ErrMissing = errors.New("the repository has no such folder")

// Options are a build's input beside the files. The zero value is usable.
type Options struct {
	// Namespace is a chart's .Release.Namespace. The default is "default".
	Namespace string
	// ReleaseName is a chart's .Release.Name. The default is the chart's name.
	ReleaseName string
	// ValuesFiles are merged over a chart's own values, in order. Paths start at the chart.
	ValuesFiles []string
	// Values is JSON or YAML that is merged last.
	Values []byte
}

// IsPlain reports whether dir is neither a kustomization nor a chart.
func IsPlain(repo fs.FS, dir string) bool {
	return !isKustomization(repo, dir) && !IsChart(repo, dir)
}

// IsChart reports whether dir is a Helm chart.
func IsChart(repo fs.FS, dir string) bool { return exists(repo, dir, chartFile) }

func isKustomization(repo fs.FS, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return exists(repo, dir, name) })
}

func exists(repo fs.FS, dir, name string) bool {
	_, err := fs.Lstat(repo, path.Join(dir, name))
	return err == nil
}
