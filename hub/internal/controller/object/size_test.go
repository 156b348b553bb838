package object

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

func mirrorWith(annotation, spec, state int) *objectv1.ObjectObservation {
	x := func(n int) string { return strings.Repeat("x", n) }
	return &objectv1.ObjectObservation{Manifest: runtime.RawExtension{Raw: fmt.Appendf(nil,
		`{"apiVersion":"v1","kind":"Thing","metadata":{"annotations":{"a":%q},"name":"n","resourceVersion":"7"},"spec":%q,"status":%q}`,
		x(annotation), x(spec), x(state))}}
}

func TestAMirrorLosesItsLargestFieldsUntilItFits(t *testing.T) {
	const limit = 1000
	for want, mirror := range map[string]*objectv1.ObjectObservation{
		"[]":                     mirrorWith(10, 10, 10),
		"[spec]":                 mirrorWith(10, 900, 500),
		"[status]":               mirrorWith(10, 500, 900),
		"[status spec]":          mirrorWith(10, 2000, 3000),
		"[spec status metadata]": mirrorWith(2000, 20, 10),
	} {
		cut := truncateMirror(mirror, limit)
		raw := string(cut.Manifest.Raw)
		if got := fmt.Sprint(cut.Omitted); got != want || len(raw) > limit || !strings.Contains(raw, `"name":"n","resourceVersion":"7"`) {
			t.Errorf("omitted %s and kept %s, want %s omitted", got, raw, want)
		}
	}
}

func TestAMirrorLeavesRoomForItsManifestToGrow(t *testing.T) {
	for _, c := range []struct {
		size   int
		writes bool
		want   int
	}{{1 << 10, true, 448 << 10}, {1400 << 10, true, 72 << 10}, {1 << 10, false, 1471 << 10}} {
		if got := mirrorLimit(c.size, c.writes); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestEachTrimLevelIsSmallerAndNeedsNoSecondWrite(t *testing.T) {
	next := objectv1.ObjectStatus{ObservedGeneration: 2, AtProvider: mirrorWith(100, 2000, 100), Drift: []objectv1.Drift{{Path: "spec"}}}
	for _, name := range []string{keys.Synced, keys.Healthy} {
		status.Set(&next.Conditions, status.New(name, metav1.ConditionFalse, "Refused", strings.Repeat("é", 4000)))
	}
	last := maxObjectSize
	for b := trimToFit; b <= trimAll; b++ {
		written := trimStatus(next, objectv1.ObjectStatus{}, 1000, b)
		raw, err := json.Marshal(written)
		if err != nil || len(raw) >= last {
			t.Errorf("level %d takes %d bytes after %d: %v", b, len(raw), last, err)
		}
		last = len(raw)
		// Without a report, the next status starts from the one that is stored.
		if !sameStatus(trimStatus(next, written, 1000, b), written) || !sameStatus(trimStatus(written, written, 1000, b), written) {
			t.Errorf("level %d would write %s again", b, raw)
		}
		if b == trimToOneCondition && written.Conditions[0].Reason != "TooLarge" {
			t.Errorf("the only condition is %+v", written.Conditions)
		}
	}
}
