package rollout

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

func TestAConfigRevisionGoesOnceItIsOldAndNoCopyMayNeedIt(t *testing.T) {
	composite := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: v1, kind: X, spec: {fleet: {pins: [{kind: EnvironmentConfig, name: c, revisions: [running]}]}},
  metadata: {annotations: {state.axle.dev/copy: '{"previous": {"pins": [{"kind": "EnvironmentConfig", "name": "c", "revisions": ["previous"]}]}}'}}}`), composite); err != nil {
		t.Fatal(err)
	}
	w := &world{now: time.Now()}
	var revisions []*store.Item
	for name, age := range map[string]time.Duration{"running": 2 * time.Hour, "previous": 2 * time.Hour, "old": 2 * time.Hour, "young": time.Minute} {
		item := &store.Item{}
		item.Name, item.CreationTimestamp = name, metav1.NewTime(w.now.Add(-age))
		revisions = append(revisions, item)
	}
	w.findUnpinned(revisions, []*testimony{hear(composite)})
	if len(w.unpinned) != 1 || w.unpinned[0].Name != "old" || w.recheck != 59*time.Minute {
		t.Errorf("%v may go, and the next look is in %s", w.unpinned, w.recheck)
	}
}
