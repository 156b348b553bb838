package source

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const aConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}"

func TestWhenAResourceIsWrittenAgain(t *testing.T) {
	start, refused := time.Unix(1000, 0), errors.New("refused")
	for name, c := range map[string]struct {
		tries int
		err   error
		want  time.Duration
	}{
		"the first failure":         {1, refused, firstBackoff},
		"the third failure":         {3, refused, 4 * firstBackoff},
		"a lasting failure":         {100, refused, maxBackoff},
		"a few repairs":             {freeRepairs, nil, 0},
		"a fight over the resource": {freeRepairs + 2, nil, 2 * firstBackoff},
	} {
		d := desiredOf(t, aConfigMap)
		for range c.tries {
			d.recordTry(start, 1, c.err)
		}
		if d.isDue(start.Add(c.want-1), 1) || !d.isDue(start.Add(c.want), 1) {
			t.Errorf("after %s the wait is %s, want %s", name, d.notBefore.Sub(start), c.want)
		}
		if due := d.isDue(start.Add(-1), 2); due != (c.err != nil) {
			t.Errorf("after %s a change on the hub ends the wait: %t", name, due)
		}
		if d.recordTry(start.Add(time.Hour), 1, c.err); (d.tries == 1) != (c.err == nil) {
			t.Errorf("an hour after %s it counts %d tries", name, d.tries)
		}
	}
}

func TestWhyAResourceStillDiffers(t *testing.T) {
	conflict, terminating := apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("changed")), itemWith(nil)
	terminating.DeletionTimestamp = &metav1.Time{}
	for name, c := range map[string]struct {
		d               desiredResource
		words           string
		retried, silent bool
	}{
		"another Source's":   {d: desiredResource{history: &history{}, heldBy: "other"}, words: "dev/out.yaml:2: ConfigMap a belongs to Source other"},
		"being deleted":      {d: desiredResource{history: &history{}, live: terminating}, words: "is being deleted"},
		"rejected":           {d: desiredResource{history: &history{err: errors.New("no")}}, words: "was not applied: no", retried: true},
		"a first conflict":   {d: desiredResource{history: &history{err: conflict, tries: 1}}, words: "was not applied", retried: true, silent: true},
		"a lasting conflict": {d: desiredResource{history: &history{err: conflict, tries: silentConflicts + 1}}, words: "was not applied", retried: true},
		"fought over":        {d: desiredResource{history: &history{}}, words: "keeps being changed", retried: true},
	} {
		c.d.resource = desiredOf(t, aConfigMap).resource
		got, now := c.d.explain(time.Unix(1000, 0)), time.Unix(1000, 0)
		if wantFailure(t, name, &got, c.words); got.silent != c.silent || (got.recheckIn > 0) != c.retried || c.d.isDue(now, 0) != c.retried {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAChangedManifestStartsANewHistory(t *testing.T) {
	same, changed := desiredOf(t, aConfigMap), desiredOf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")
	kept := histories{
		same.id: {manifestDigest: same.digest, tries: 3}, changed.id: {manifestDigest: "earlier", tries: 3}, inDev(kindSecret, "gone"): {},
	}.attach([]*desiredResource{same, changed})
	if same.tries != 3 || changed.tries != 0 || len(kept) != 2 {
		t.Errorf("the tries are %d and %d, and %d histories are kept", same.tries, changed.tries, len(kept))
	}
}
