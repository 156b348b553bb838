package usage

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

func newUsage(t *testing.T, fields string) *v1beta1.Usage {
	t.Helper()
	u := &v1beta1.Usage{}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), u); err != nil {
		t.Fatal(err)
	}
	return u
}

const spec = "spec: {of: {kind: Bucket, resourceRef: {name: b}}, by: {kind: App, resourceRef: {name: a}}}"

func TestAUsageEndsOnlyWithAUserThatWasThere(t *testing.T) {
	const ready = `status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}, `
	for name, tc := range map[string]struct {
		usage string
		user  *store.Item
		want  bool
	}{
		"the user has gone":     {ready + "metadata: {generation: 1}, " + spec, nil, true},
		"the user is there":     {ready + "metadata: {generation: 1}, " + spec, &store.Item{}, false},
		"after a restore":       {"metadata: {generation: 1}, " + spec, nil, false},
		"it names another user": {ready + "metadata: {generation: 2}, " + spec, nil, false},
		"it has no user":        {ready + "metadata: {generation: 1}", nil, false},
	} {
		if got := userIsGone(newUsage(t, tc.usage), tc.user); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAUsageIsReadyOnceBothSidesExist(t *testing.T) {
	there := &store.Item{}
	for _, tc := range []struct {
		used, user       *store.Item
		unenforced, want string
	}{
		{nil, there, "", "False Waiting waiting for the Bucket that spec.of names"},
		{there, nil, "", "False Waiting waiting for the App that spec.by names"},
		{there, there, "", "True Available "},
		{there, there, "no rights", "True NoAdmissionPolicy only what composites and Objects delete is held back: no rights"},
	} {
		c := readyCondition(newUsage(t, spec), tc.used, tc.user, tc.unenforced)
		if got := fmt.Sprint(c.Status, " ", c.Reason, " ", c.Message); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestAUsageLosesOnlyItsOwnerReferenceToTheUser(t *testing.T) {
	u := newUsage(t, "metadata: {ownerReferences: [{kind: App, name: a}, {kind: App, name: other}, {kind: App, name: a, controller: true}]}, "+spec)
	if setMetadata(u); len(u.OwnerReferences) != 2 || u.OwnerReferences[0].Name != "other" || u.Annotations[annotationDetails] != "App/a uses Bucket/b" {
		t.Errorf("got %+v", u.ObjectMeta)
	}
}
