package converge

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// This file lists the changes that controllers may make to the fields of a manifest without causing drift.

var serviceAccountKind = schema.GroupKind{Kind: "ServiceAccount"}

const (
	// pullSecrets is a list that can only be written whole, and that registries' controllers add to.
	pullSecrets = "imagePullSecrets"
	// placeholderBundle is a line break in base64, which old versions of Kubernetes took for an empty caBundle.
	placeholderBundle = "Cg=="
)

// DropPlaceholders removes from a manifest the values that only stand for what a controller will write:
// an empty caBundle, and the rules of an aggregated ClusterRole.
func DropPlaceholders(manifest map[string]any) {
	var configs []map[string]any
	switch kind := (&unstructured.Unstructured{Object: manifest}).GroupVersionKind().GroupKind(); {
	case kind == roleKind && manifest["aggregationRule"] != nil:
		delete(manifest, "rules")
	case kind == deletion.CRDKind:
		configs = append(configs, field.Map(manifest, "spec", "conversion", "webhook", "clientConfig"))
	case kind.Group == "apiregistration.k8s.io":
		configs = append(configs, field.Map(manifest, "spec"))
	case kind.Group == admissionV1.Group:
		for _, webhook := range field.List(manifest, "webhooks") {
			configs = append(configs, field.Map(webhook, "clientConfig"))
		}
	}
	for _, config := range configs {
		if bundle := config["caBundle"]; bundle == nil || bundle == "" || bundle == placeholderBundle {
			delete(config, "caBundle")
		}
	}
}

func isController(m compare.Manager) bool {
	return m.IsController() && !strings.HasPrefix(m.Name, mark.Prefix)
}

// respelledByOperator reports whether to accept a quantity or a duration in another spelling than the
// manifest's. An operator that decodes its custom resource and writes it back changes the spelling.
func respelledByOperator(s *spec, d compare.Difference) bool {
	return s.target.mayBeCustom() && isController(*d.By) && !slices.Contains(d.Path, "metadata") && !s.ignore.Cover(d.Path)
}

// sharesPullSecrets reports whether controllers may add to the manifest's imagePullSecrets.
func sharesPullSecrets(s *spec) bool {
	path := field.Path{pullSecrets}
	return s.target.is(serviceAccountKind) && !s.secret.Touch(path) && !s.ignore.Touch(path)
}

// onlyGainedPullSecrets reports whether a difference is only that a controller has added to imagePullSecrets.
func onlyGainedPullSecrets(s *spec, d compare.Difference, live *unstructured.Unstructured) bool {
	return sharesPullSecrets(s) && d.Path[0] == pullSecrets && d.By != nil && isController(*d.By) &&
		!slices.ContainsFunc(field.List(s.manifest, pullSecrets), func(entry any) bool { return !hasEntry(field.List(live.Object, pullSecrets), entry) })
}

// pullSecretsFor returns the imagePullSecrets to apply in place of the manifest's, or nil, and the record
// of the manifest's own for the mark. Only that record tells an entry that a manifest has dropped from one
// that a controller has added.
func pullSecretsFor(s *spec, live *unstructured.Unstructured) (list []any, record string) {
	if !sharesPullSecrets(s) {
		return nil, ""
	}
	id := func(entry any) string { return mark.Hash(encode(entry))[:8] }
	want := field.List(s.manifest, pullSecrets)
	var ids []string
	for _, entry := range want {
		ids = append(ids, id(entry))
	}
	if record = strings.Join(ids, ","); live == nil {
		return nil, record
	}

	earlier := mark.On(live, s.Name).PullSecrets
	heldByController := slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool { return isController(m) && m.Holds(pullSecrets) })
	repeated := earlier != "" && manages(live, s.manager, pullSecrets)
	if !heldByController && !repeated || want == nil && earlier == "" {
		return nil, record
	}
	list = append([]any{}, want...)
	for _, entry := range field.List(live.Object, pullSecrets) {
		if !hasEntry(want, entry) && !slices.Contains(strings.Split(earlier, ","), id(entry)) {
			list = append(list, entry)
		}
	}
	if len(list) == len(want) && !heldByController {
		return nil, record
	}
	return list, cmp.Or(record, "none")
}

func hasEntry(list []any, entry any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(entry, other) })
}
