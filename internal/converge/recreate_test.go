package converge

import (
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	validation "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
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

func TestAResourceIsRecreatedOnlyIfNothingIsLostByIt(t *testing.T) {
	allowed := func(d *Desired) { d.Recreate = true }
	s := specOf(configMap(""), allowed)
	alone, shared := after(applyOf(s)), after(applyOf(s), applyOf(specOf(configMap(""), named("b"))))
	for name, c := range map[string]struct{ got, want string }{
		"allowed":           {checkRecreatePolicy(s, alone), ""},
		"not asked for":     {checkRecreatePolicy(specOf(configMap("")), alone), "allow the Object to recreate"},
		"by a guest":        {checkRecreatePolicy(specOf(configMap(""), allowed, noCreate), alone), "allow the Object to recreate"},
		"shared":            {checkRecreatePolicy(s, shared), "while Object b also holds it"},
		"made":              {checkRecreateFate(deletion.Made, false, ""), ""},
		"with data":         {checkRecreateFate(deletion.Made, false, "it is a volume"), "since it is a volume"},
		"adopted":           {checkRecreateFate(deletion.Adopted, false, ""), "Axle did not make it"},
		"adopted and owned": {checkRecreateFate(deletion.Adopted, true, ""), ""},
	} {
		if (c.got == "") != (c.want == "") || !strings.Contains(c.got, c.want) {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
}

func TestARefusalOfTheWholeSpecIsNarrowedToTheChangedFields(t *testing.T) {
	a, b := compare.Difference{Path: field.Path{"spec", "a"}}, compare.Difference{Path: field.Path{"spec", "b"}}
	label := compare.Difference{Path: field.Path{"metadata", "labels"}}
	expect(t, "one", narrowFields([]string{"spec"}, []compare.Difference{label, a}), []string{"spec.a"})
	expect(t, "several", narrowFields([]string{"spec"}, []compare.Difference{a, b}), []string{"one of spec.a, spec.b"})
	expect(t, "none", narrowFields([]string{"spec"}, []compare.Difference{label}), []string{"spec"})
	expect(t, "an exact field", narrowFields([]string{"spec.b"}, []compare.Difference{a}), []string{"spec.b"})
}

func TestAServiceMayAskForWhatOnlyItsPredecessorHas(t *testing.T) {
	old := parse(`spec: {clusterIP: 10.0.0.1, healthCheckNodePort: 30000, ports: [{nodePort: 30001}]}`)
	expect(t, "paths", allocatedTo(old, parse(`spec: {clusterIP: 10.0.0.1, ports: [{nodePort: 30002}, {nodePort: 30001}]}`)),
		[]field.Path{{"spec", "clusterIP"}, {"spec", "clusterIPs"}, {"spec", "ports", "1", "nodePort"}})
}
