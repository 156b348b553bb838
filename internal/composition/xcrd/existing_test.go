package xcrd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

func TestACRDShowsItsScope(t *testing.T) {
	const withCrossplane = "properties: {crossplane: {type: object}}"
	namespaced, cluster := crdWith(t, ""), crdWith(t, withCrossplane)
	namespaced.Spec.Scope = extv1.NamespaceScoped
	delete(rootOf(storageVersion(cluster)).Properties["spec"].Properties, "resourceRefs")
	for want, crd := range map[v1.Scope]*extv1.CustomResourceDefinition{
		v1.ScopeLegacyCluster: crdWith(t, withCrossplane), v1.ScopeNamespaced: namespaced, v1.ScopeCluster: cluster,
	} {
		err := CheckScope(&v1.CompositeResourceDefinition{}, crd)
		if got := ScopeOf(crd); got != want || (err == nil) != (want == v1.ScopeLegacyCluster) {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestVersionsOfACRDGiveTheSameCRD(t *testing.T) {
	for _, authored := range []string{"placement", "fleet"} {
		xrd := read(t, strings.ReplaceAll(definition, "placement", authored))
		want, err := ForComposite(xrd)
		if err != nil {
			t.Fatal(err)
		}
		if xrd.Spec.Versions, err = VersionsOf(want); err != nil {
			t.Fatal(err)
		}
		got, err := ForComposite(xrd)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n-want +got:\n%s", err, diff)
		}
		for _, field := range []string{"placement", "fleet"} {
			if got := AuthorDefines(xrd, "spec", field); got != (field == authored) {
				t.Errorf("the author defines %s, and AuthorDefines(%s) is %t", authored, field, got)
			}
		}
	}
}

func TestTrackingKeysDoNotReachACRD(t *testing.T) {
	for key, kept := range map[string]bool{
		"app.kubernetes.io/instance": false, "argocd.argoproj.io/instance": false, "argocd.argoproj.io/tracking-id": false,
		"kustomize.toolkit.fluxcd.io/name": false, "helm.toolkit.fluxcd.io/namespace": false, "fluxcd.io/sync-gc-mark": false,
		"app.kubernetes.io/name": true, "notfluxcd.io/name": true, "team": true,
		"argocd.argoproj.io/sync-options": true, "kustomize.toolkit.fluxcd.io/prune": true,
	} {
		xrd, keys := read(t, definition), map[string]string{key: "x"}
		xrd.Labels, xrd.Spec.Metadata = keys, &v1.DefinitionMetadata{Labels: keys, Annotations: keys}
		for _, derive := range []func(*v1.CompositeResourceDefinition) (*extv1.CustomResourceDefinition, error){ForComposite, ForClaim} {
			crd, err := derive(xrd)
			if err != nil {
				t.Fatal(err)
			}
			if (len(crd.Labels) == 1) != kept || (len(crd.Annotations) == 1) != kept || len(keys) != 1 {
				t.Errorf("%s: %s has %v and %v, and the XRD %v", key, crd.Name, crd.Labels, crd.Annotations, keys)
			}
		}
	}
}
