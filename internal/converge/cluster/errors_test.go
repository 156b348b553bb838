package cluster

import (
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func invalid(faults ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "c", faults)
}

func TestOnlyAChangeOfTheResourceItselfMakesAWriteOutdated(t *testing.T) {
	secrets := schema.GroupResource{Resource: "secrets"}
	for err, want := range map[error]bool{
		apierrors.NewConflict(secrets, "c", errors.New("newer")):                    true,
		apierrors.NewAlreadyExists(secrets, "c"):                                    true,
		apierrors.NewNotFound(secrets, "c"):                                         true,
		invalid(field.Invalid(field.NewPath("metadata", "uid"), "u", "it changed")): true,
		apierrors.NewNotFound(secrets, ""):                                          false,
		apierrors.NewNotFound(Namespaces.GroupResource(), "shop"):                   false,
		errors.New("no answer"):                                                     false,
	} {
		if Outdated(err) != want {
			t.Errorf("%v: want %t", err, want)
		}
	}
}

func TestAFieldIsImmutableOnlyIfTheServerSaysSoAndNothingElse(t *testing.T) {
	path := field.NewPath("spec", "x")
	immutable := field.Invalid(path, "v", "field is immutable")
	for err, want := range map[error][]string{
		invalid(immutable): {"spec.x"},
		invalid(field.Forbidden(field.NewPath("spec"), "updates to statefulset spec for fields other than 'replicas' are forbidden")): {"spec"},
		invalid(immutable, field.Required(path, "")):                               nil,
		invalid(field.Invalid(path, "immutable", "too short")):                     nil,
		invalid(field.Invalid(path, map[string]string{"immutable": "v"}, "wrong")): nil,
	} {
		if got := ImmutableFields(err); !slices.Equal(got, want) {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}

func TestAConflictNamesItsManager(t *testing.T) {
	cause := metav1.StatusCause{Type: metav1.CauseTypeFieldManagerConflict, Message: `conflict with "a \"b\"" using v1`, Field: ".data.k"}
	if got := Conflicts(apierrors.NewApplyConflict([]metav1.StatusCause{cause}, "")); !slices.Equal(got, []Conflict{{`a "b"`, "data.k"}}) {
		t.Errorf("got %+v", got)
	}
}
