package converge

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
)

var replicasPath = field.Path{"spec", "replicas"}

// verdict is how a resource stands to its manifest.
type verdict struct {
	// current is true if the resource has been given this manifest, whatever became of it since.
	current bool
	// deleted is true if it had been, and is gone.
	deleted bool
	// changed are the fields that someone has changed since or, if not current, that the manifest would.
	changed []compare.Difference
	// altered are fields that the server stored otherwise than it was sent them.
	altered []compare.Difference
	// yielded are the fields that others have changed, and may.
	yielded []compare.Difference
	// respelled are the fields that an operator has written back with the same meaning.
	respelled []compare.Difference
	// unmarked is true if our label, mark or hold on a field has to be put back.
	unmarked bool
	// autoscaled is true if a HorizontalPodAutoscaler decides the replicas.
	autoscaled bool
}

// evidence is what an assessment needs besides the plan and the resource.
type evidence struct {
	// delivered is true if this manifest is known to have been applied before, and rotated if its
	// secret values have changed since.
	delivered, rotated bool
	// altered is memory.altered.
	altered map[string]any
	// blanked is true if the manifest lacks its secret values.
	blanked    bool
	autoscaled bool
	// hasStatus is true if an apply cannot write the status.
	hasStatus bool
}

// assess compares an existing resource with the plan's manifest.
func assess(pl *plan, live *unstructured.Unstructured, ev evidence) verdict {
	if !pl.Update {
		return verdict{current: true}
	}
	manager, mark := managerOf(pl.Name), markOn(live, pl.Name)
	v := verdict{current: mark.digest == pl.digest, autoscaled: ev.autoscaled}
	v.unmarked = !v.current || !labelled(live) || mark.guest == pl.Create || mark.hub == "" && len(pl.Hubs) > 0 ||
		mark.claimNamespace == "" && pl.ClaimNamespace != "" ||
		mark.pullSecrets == "" && pl.sharesPullSecrets() && len(field.List(pl.manifest, pullSecrets)) > 0
	// A mark that is no longer ours was dropped by a replace, or brought back by a rollback.
	if !holds(live, manager, "metadata", "annotations", markKey(pl.Name)) {
		v.current = v.current || ev.delivered
	}
	v.current = v.current && !ev.rotated && mark.vacancy == "" && (!pl.Reclaim || pl.otherHub(live) == "")

	comparison := compare.Comparison{Manager: manager, Exact: pl.secret, Lost: func(by *compare.Manager) {
		// Another Object has repaired a field that we share, and would take it along when it goes.
		v.unmarked = v.unmarked || strings.HasPrefix(by.Name, objectPrefix)
	}}
	comparison.Respelled = func(d compare.Difference) bool {
		if !pl.respelledByOperator(d) {
			return false
		}
		// The operator has taken the field, which would then stay when the manifest drops it.
		v.respelled, v.unmarked = append(v.respelled, d), v.unmarked || !d.Ours && !d.Part
		return true
	}
	for _, d := range comparison.Differences(comparedPart(pl.manifest, ev.hasStatus), live.Object) {
		got, known := ev.altered[d.Path.String()]
		secret := pl.secret.Cover(d.Path)
		switch {
		case ev.autoscaled && slices.Equal(d.Path, replicasPath):
		case pl.ignore.Cover(d.Path):
			v.yielded = append(v.yielded, d)
		case pl.onlyGainedPullSecrets(d, live):
		case d.Ours && ev.blanked && pl.secret.Touch(d.Path):
		case known && reflect.DeepEqual(got, d.Got):
			v.altered = append(v.altered, d)
		case d.Ours && secret:
			// The digest cannot tell that a secret value has changed, but this can.
			v.current = false
			v.changed = append(v.changed, d)
		case d.Ours && v.current && !mark.yielded:
			v.altered = append(v.altered, d)
		default:
			v.changed = append(v.changed, d)
		}
	}
	// Of ignored fields, the manifest's value goes to those that nobody else has changed.
	v.yielded = slices.DeleteFunc(v.yielded, func(d compare.Difference) bool {
		switch {
		case d.Ours:
			return !mark.yielded || !d.Part || d.Got == nil
		case d.Got == nil:
			return !v.current
		}
		return d.By == nil
	})
	return v
}

// comparedPart is the part of a manifest that an apply comes to hold.
func comparedPart(manifest map[string]any, hasStatus bool) map[string]any {
	part, metadata := maps.Clone(manifest), maps.Clone(field.Map(manifest, "metadata"))
	delete(part, "apiVersion")
	delete(part, "kind")
	delete(part, "metadata")
	delete(metadata, "name")
	delete(metadata, "namespace")
	if len(metadata) > 0 {
		part["metadata"] = metadata
	}
	if hasStatus {
		delete(part, "status")
	}
	return part
}

func holds(live *unstructured.Unstructured, manager string, path ...string) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool { return m.Name == manager && m.Holds(path...) })
}

// assess judges p.live, which may be nil.
func (p *pass) assess() error {
	m := p.memory
	if p.ranBefore() {
		p.live = nil
	}
	if p.live == nil {
		spent := p.spent()
		p.verdict = verdict{current: spent, deleted: !spent && p.plan.writes() && p.wasDelivered()}
		return nil
	}
	autoscaled, err := p.autoscaled()
	if err != nil {
		return err
	}
	p.verdict = assess(&p.plan, p.live, evidence{
		delivered: p.wasDelivered(), rotated: m.rotated && !p.readOnly(), altered: m.altered,
		blanked: p.readOnly(), autoscaled: autoscaled, hasStatus: p.ref.Kind.HasStatus,
	})
	if p.verdict.current && p.plan.writes() {
		m.delivered = p.plan.digest
	}
	return nil
}
