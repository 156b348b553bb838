package converge

import (
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	validation "k8s.io/apimachinery/pkg/util/validation/field"
)

func TestARefusalThatMayPassIsNoReasonToRecreate(t *testing.T) {
	invalid := func(path *validation.Path) *apierrors.StatusError {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Link"}, "l", validation.ErrorList{validation.Invalid(path, "b", "not so")})
	}
	webhook := invalid(validation.NewPath("spec", "target"))
	webhook.ErrStatus.Message = `admission webhook "links.example.com" denied the request: ` + webhook.ErrStatus.Message
	for err, want := range map[error][]string{
		invalid(validation.NewPath("spec", "target")): {"spec.target"},
		invalid(nil): {"spec"},
		invalid(validation.NewPath("status", "storedVersions")): nil,
		webhook: nil,
	} {
		if got := fieldsRefusedByRules(err); !slices.Equal(got, want) {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}
