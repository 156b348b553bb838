package converge

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// assessment is how a resource differs from its manifest, and why.
type assessment struct {
	// current is true if the resource has been given this manifest, whatever became of it since.
	current bool
	// deleted is true if it had been given this manifest, and is gone.
	deleted bool
	// changed are the fields that someone has changed since or, if not current, that the manifest would change.
	changed []compare.Difference
	// altered are the fields that the server stored with another value than it was sent.
	altered []compare.Difference
	// mutators names the webhooks and policies that may have altered them. If there are none, the server
	// itself has normalised the values.
	mutators string
	// yielded are the ignored fields that others have changed, and whose values stay.
	yielded []compare.Difference
	// respelled are the fields that an operator has written back with the same meaning.
	respelled []compare.Difference
	// unmarked is true if our label, our mark or our ownership of a field has to be put back.
	unmarked bool
	// autoscaled is true if a HorizontalPodAutoscaler decides the replicas.
	autoscaled bool
}

// mutated reports whether admission has altered fields, which counts as drift.
func (a assessment) mutated() bool { return len(a.altered) > 0 && a.mutators != "" }

// drifted reports whether the resource was given its manifest and differs from it now.
func (a assessment) drifted() bool {
	return a.deleted || a.current && (len(a.changed) > 0 || a.mutated())
}

// evidence is what an assessment needs besides the spec and the resource.
type evidence struct {
	// delivered is true if this manifest is known to have been applied before, and rotated if its
	// secret values have changed since.
	delivered, rotated bool
	// altered is writeMemory.altered.
	altered map[string]any
	// blanked is true if the manifest lacks its secret values, as a read-only agent's does.
	blanked    bool
	autoscaled bool
	// hasStatus is true if status is a subresource, which an apply cannot write.
	hasStatus bool
}

// assessAbsent assesses a resource that does not exist. A Job that has run counts as current.
func assessAbsent(s *spec, h *history) assessment {
	hasRun := h.jobHasRun(s)
	return assessment{current: hasRun, deleted: !hasRun && s.writes() && h.wasDelivered(s)}
}

// assess compares an existing resource with the manifest.
func assess(s *spec, live *unstructured.Unstructured, ev evidence) assessment {
	if !s.Update {
		return assessment{current: true}
	}
	own := mark.On(live, s.Name)
	a := assessment{current: isCurrent(s, live, own, ev), unmarked: !mark.Labelled(live) || markIsStale(s, own), autoscaled: ev.autoscaled}

	comparison := compare.Comparison{Manager: s.manager, Exact: s.secret}
	comparison.Lost = func(by *compare.Manager) {
		// Another holder has repaired a field that we share, and would remove it when it goes.
		a.unmarked = a.unmarked || strings.HasPrefix(by.Name, mark.Prefix)
	}
	comparison.Respelled = func(d compare.Difference) bool {
		if !respelledByOperator(s, d) {
			return false
		}
		// If the operator has taken the field from us, it would stay when the manifest drops it.
		a.respelled, a.unmarked = append(a.respelled, d), a.unmarked || !d.Ours && !d.Part
		return true
	}
	manifest, _ := knownPart(s, live)
	for _, d := range comparison.Differences(comparedPart(manifest, ev.hasStatus), live.Object) {
		got, known := ev.altered[d.Path.String()]
		switch {
		case ev.autoscaled && slices.Equal(d.Path, replicasPath):
		case s.ignore.Cover(d.Path):
			a.yielded = append(a.yielded, d)
		case onlyGainedPullSecrets(s, d, live), onlyGainedExclusions(s, d, live):
		case d.Ours && ev.blanked && s.secret.Touch(d.Path):
		case known && reflect.DeepEqual(got, d.Got):
			a.altered = append(a.altered, d)
		case d.Ours && s.secret.Cover(d.Path):
			// Nobody else has written the field, so the manifest's secret value is new. The digest cannot show that.
			a.current = false
			a.changed = append(a.changed, d)
		case d.Ours && a.current && !own.Yielded:
			a.altered = append(a.altered, d)
		default:
			a.changed = append(a.changed, d)
		}
	}
	// An ignored field still gets the manifest's value if nobody else has changed it.
	a.yielded = slices.DeleteFunc(a.yielded, func(d compare.Difference) bool {
		switch {
		case d.Ours:
			return !own.Yielded || !d.Part || d.Got == nil
		case d.Got == nil:
			return !a.current
		}
		return d.By == nil
	})
	return a
}

// isCurrent reports whether the holder's mark, or failing that the evidence, shows that the resource has
// been given the manifest.
func isCurrent(s *spec, live *unstructured.Unstructured, own mark.Mark, ev evidence) bool {
	// A mark that our manager no longer owns was dropped by a replace, or brought back by a rollback.
	applied := own.Digest == s.digest || ev.delivered && !manages(live, s.manager, "metadata", "annotations", mark.Key(s.Name))
	return applied && !ev.rotated && own.State == mark.Held && (!s.Reclaim || otherHub(s, live) == "")
}

// markIsStale reports whether an apply would record something in the holder's mark that it lacks.
func markIsStale(s *spec, own mark.Mark) bool {
	return own.Digest != s.digest || own.Guest == s.Create || own.Hub == "" && len(s.Hubs) > 0 ||
		own.ClaimNamespace == "" && s.ClaimNamespace != "" ||
		own.PullSecrets == "" && sharesPullSecrets(s) && len(field.List(s.manifest, pullSecrets)) > 0
}

// alteredFields returns the values, by path, in which the response to our own apply differs from the
// manifest, or nil. Applying again at once would not change them.
func alteredFields(s *spec, o observation, autoscaled bool) (altered map[string]any) {
	comparison := compare.Comparison{Manager: s.manager, Exact: s.secret}
	manifest, _ := knownPart(s, o.live)
	for _, d := range comparison.Differences(comparedPart(manifest, o.ref.Kind.HasStatus), o.live.Object) {
		if s.ignore.Cover(d.Path) || autoscaled && slices.Equal(d.Path, replicasPath) {
			continue
		}
		if altered == nil {
			altered = map[string]any{}
		}
		altered[d.Path.String()] = d.Got
	}
	return altered
}

// comparedPart is the part of a manifest that an apply comes to own.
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
