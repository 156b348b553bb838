package xcrd

import (
	"errors"
	"strings"
	"testing"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

func TestTheHubsVersionHasTheFieldsAndNoRules(t *testing.T) {
	for strict, want := range map[string]string{
		`{type: string, enum: [a], pattern: a, format: date, minLength: 1, maxLength: 2, default: a}`:                                `{type: string, default: a}`,
		`{type: integer, minimum: 1, maximum: 2, multipleOf: 2, nullable: true, x-kubernetes-validations: [{rule: self > oldSelf}]}`: `{type: integer, nullable: true}`,
		`{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}`:                                               `{x-kubernetes-int-or-string: true}`,
		`{type: object, required: [a], oneOf: [{required: [a]}], not: {}, properties: {a: {type: string, enum: [a]}}}`:               `{type: object, properties: {a: {type: string}}}`,
		`{type: object, maxProperties: 1, additionalProperties: {type: string, maxLength: 1}}`:                                       `{type: object, additionalProperties: {type: string}}`,
		`{type: array, minItems: 1, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: {required: [v, k]}}`:        `{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: {required: [k]}}`,
	} {
		crd, err := ForComposite(read(t, strings.Replace(definition, "placement: {type: string}", "placement: "+strict, 1)))
		var wanted schema
		if err != nil || yaml.UnmarshalStrict([]byte(want), &wanted) != nil {
			t.Fatal(strict, err)
		}
		before := crd.DeepCopy()
		AddHubOnly(crd)
		AddHubOnly(crd)
		if len(crd.Spec.Versions) != 3 || !SameJSON(OwnVersions(crd), before.Spec.Versions) {
			t.Errorf("%s: the versions are %+v", strict, crd.Spec.Versions)
		}
		spec := specSchema(crd, HubOnlyVersion)
		if got := spec.Properties["placement"]; !SameJSON(got, wanted) || len(spec.Required) > 0 {
			t.Errorf("%s became %+v, in a spec that requires %v", strict, got, spec.Required)
		}
		if versions, err := VersionsOf(crd); err != nil || len(versions) != 2 {
			t.Errorf("the XRD's versions are %+v, %v", versions, err)
		}
	}
}

func TestAConversionWebhookIsAskedForNoVersionOfTheHubs(t *testing.T) {
	crd, _ := ForComposite(read(t, definition))
	if crd.Spec.Conversion.Strategy = extv1.WebhookConverter; AddHubOnly(crd) || HasHubOnly(crd) {
		t.Error("the version was added")
	}
}

func TestAnXRDCannotHaveTheHubsVersion(t *testing.T) {
	if _, err := ForComposite(read(t, strings.Replace(definition, "v1alpha1", HubOnlyVersion, 1))); err == nil || !strings.Contains(err.Error(), "reserved") {
		t.Errorf("the error is %v", err)
	}
}

func TestWhichRefusalsAreExcused(t *testing.T) {
	invalid := func(paths ...string) *apierrors.StatusError {
		var all field.ErrorList
		for _, path := range paths {
			all = append(all, &field.Error{Type: field.ErrorTypeInvalid, Field: path})
		}
		return apierrors.NewInvalid(runtimeschema.GroupKind{}, "a", all)
	}
	denied := invalid()
	denied.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: "a policy denied the request"}}
	for name, tt := range map[string]struct {
		err  error
		want bool
	}{
		"an old value":                {invalid("spec.size"), true},
		"a rule on the whole":         {invalid("<nil>"), true},
		"a field with a similar name": {invalid("status.urls"), true},
		"a new value":                 {invalid("status.url"), false},
		"a part of a new value":       {invalid("spec.size", "status.url[0].host"), false},
		"a rule on its section":       {invalid("status"), false},
		"metadata":                    {invalid("metadata.labels"), false},
		"an admission policy":         {denied, false},
		"no cause":                    {invalid(), false},
		"a conflict":                  {apierrors.NewConflict(runtimeschema.GroupResource{}, "a", errors.New("stale")), false},
	} {
		if got := Excusable(tt.err, []string{"status.url"}); got != tt.want {
			t.Errorf("%s: excusable is %t", name, got)
		}
	}
}
