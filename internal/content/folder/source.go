package folder

import (
	"cmp"
	"path"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// ForSource returns the folder and the options that a Source builds with. env is its Environment,
// or nil. Options.Namespace is also the namespace for resources that name none.
func ForSource(src *fleet.Source, env *fleet.Environment) (string, Options) {
	opts := Options{Namespace: "default", ReleaseName: src.Name}
	if env != nil {
		opts.Namespace = env.ClaimNamespaces()[0]
	}
	if len(src.Spec.Namespaces) > 0 {
		opts.Namespace = src.Spec.Namespaces[0]
	}
	opts.Namespace = cmp.Or(src.Spec.Namespace, opts.Namespace)
	if helm := src.Spec.Helm; helm != nil {
		opts.ReleaseName = cmp.Or(helm.ReleaseName, opts.ReleaseName)
		opts.ValuesFiles = helm.ValuesFiles
		if helm.Values != nil {
			opts.Values = helm.Values.Raw
		}
	}
	return path.Clean(src.Spec.Path), opts
}
