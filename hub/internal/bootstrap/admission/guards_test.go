package admission

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

func TestTheOrphanPolicyMatchesOnlyObjectsAndClaims(t *testing.T) {
	xrd := func(group, claims string) (d xpv1.CompositeResourceDefinition) {
		if d.Spec.Group = group; claims != "" {
			d.Spec.ClaimNames = &extv1.CustomResourceDefinitionNames{Plural: claims}
		}
		return d
	}
	var got []string
	for _, r := range orphanPolicy([]xpv1.CompositeResourceDefinition{
		xrd("shop.example", "sites"), xrd("db.example", "tables"), xrd("db.example", ""), xrd("db.example", "*"), xrd("*", "pods"),
	}).rules {
		got = append(got, r.Resources[0]+"."+r.APIGroups[0])
	}
	if diff := cmp.Diff([]string{"tables.db.example", "sites.shop.example", "objects.kubernetes.crossplane.io"}, got); diff != "" {
		t.Error(diff)
	}
}
