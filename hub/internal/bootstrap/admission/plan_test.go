package admission

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyThePoliciesThatDifferAreWritten(t *testing.T) {
	type (
		definition = admissionv1.ValidatingAdmissionPolicy
		binding    = admissionv1.ValidatingAdmissionPolicyBinding
	)
	const ofPolicy, ofBinding = " *v1.ValidatingAdmissionPolicy ", " *v1.ValidatingAdmissionPolicyBinding "
	for name, tc := range map[string]struct {
		edit func(*definition, *binding)
		want []string
	}{
		"nothing": {func(*definition, *binding) {}, nil},
		"an added condition": {
			func(d *definition, _ *binding) {
				d.Spec.MatchConditions = []admissionv1.MatchCondition{{Expression: "false"}}
			},
			[]string{"update" + ofPolicy + "hub-only.axle.dev"},
		},
		"a lost label": {func(_ *definition, b *binding) { b.Labels = nil }, []string{"update" + ofBinding + "hub-only.axle.dev"}},
		"another release's policy, and someone else's binding": {
			func(d *definition, b *binding) { d.Name, b.Name, b.Labels = "old", "other", nil },
			[]string{"create" + ofPolicy + "hub-only.axle.dev", "delete" + ofPolicy + "old", "create" + ofBinding + "hub-only.axle.dev"},
		},
	} {
		d, b := hubOnlyPolicy().definition(), hubOnlyPolicy().binding()
		tc.edit(d, b)
		var got []string
		for _, w := range plan([]policy{hubOnlyPolicy()}, []definition{*d}, []binding{*b}) {
			if got = append(got, fmt.Sprintf("%s %T %s", w.verb, w.object, w.object.GetName())); !isOurs(w.object) {
				t.Errorf("%s: %s lacks the hub's label", name, w.object.GetName())
			}
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTheHubRunsWithoutPoliciesOnlyWhereTheyAreForbiddenOrNotServed(t *testing.T) {
	for _, tc := range []struct {
		err  error
		want string
	}{
		{nil, ""},
		{errors.New("timeout"), ""},
		{errors.Join(apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New("no"))), "may not write"},
		{&meta.NoKindMatchError{}, "does not serve"},
		{apierrors.NewNotFound(schema.GroupResource{}, "a"), "does not serve"},
	} {
		if got := unavailableReason(tc.err); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%v: got %q", tc.err, got)
		}
	}
}
