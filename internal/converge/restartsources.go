package converge

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/restart"
)

var sourceKinds = map[string]cluster.Kind{
	restart.Secret:    {GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Name: restart.Secret, Namespaced: true},
	restart.ConfigMap: {GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Name: restart.ConfigMap, Namespaced: true},
}

func (p *pass) sourceRef(s restart.Source) cluster.Ref {
	return sourceKinds[s.Kind].Ref(p.ref.Namespace, s.Name)
}

// survey is what the restart of a workload depends on.
type survey struct {
	sources []restart.Sighting
	// keySecret is nil if there is none, or unless keyRead.
	keySecret map[string]any
	keyRead   bool
	// unreadable names the first of these that the credentials may not read.
	unreadable *Problem
}

// survey reads the key, and the sources of the manifest and of the live workload, whoever writes them.
// Each is watched by its name. This engine does so even beside an agent, whose reports have no secret values.
func (p *pass) survey() (survey, error) {
	m, earlier := &p.memory.restart, len(p.interests)
	if m.busy = true; m.since.IsZero() {
		m.since = p.start
	}
	var s survey
	var pending error
	for i, source := range append([]restart.Source{p.keySource()}, restart.Sources(p.plan.manifest, p.workload())...) {
		live, watched, err := p.await(p.sourceRef(source))
		switch {
		case errors.Is(err, cluster.ErrPending):
			pending = err // The other watches need not wait for this one.
			continue
		case cluster.Denied(err):
			s.unreadable = cmp.Or(s.unreadable, &Problem{CannotObserve, "restart on change: " + explain(err)})
		case err != nil:
			return survey{}, err
		}
		if !watched {
			p.at(time.Now().Add(refusedRetry))
		}
		seen := restart.Sighting{Source: source}
		if live != nil {
			seen.Resource = live.Object
		}
		if i == 0 {
			s.keySecret, s.keyRead = seen.Resource, err == nil
		} else {
			s.sources = append(s.sources, seen)
		}
	}
	if pending != nil {
		return survey{}, pending
	}
	m.interests = slices.Clone(p.interests[earlier:])
	if m.key = cmp.Or(keyIn(s.keySecret), m.key); m.key == nil {
		m.key = restart.NewKey()
	}
	return s, nil
}

// passing reports whether a source's content is drift that an Object is going to repair, however long that takes.
func (p *pass) passing(s restart.Sighting) bool {
	live := &unstructured.Unstructured{Object: s.Resource}
	return slices.ContainsFunc(otherHolders(live, p.plan.Name), func(object string) bool {
		d, known := p.engine.desired(object)
		if !known {
			// An engine that has just started has not been told of every Object yet.
			early := p.start.Before(p.memory.restart.since.Add(p.engine.opts.Grace))
			if early {
				p.at(time.Now().Add(gathering))
			}
			return early
		}
		repairs := willRepair(&plan{Desired: d}, live)
		if repairs {
			p.at(time.Now().Add(blindRetry)) // No watch tells if the Object's policy changes.
		}
		return repairs
	})
}

// willRepair reports whether someone has changed content that the plan's Object holds to its manifest.
func willRepair(pl *plan, live *unstructured.Unstructured) bool {
	if pl.ReportOnly || pl.read() != nil || pl.target.Kind != live.GetKind() || pl.target.Name != live.GetName() {
		return false
	}
	return slices.ContainsFunc(assess(pl, live, evidence{}).changed, func(d compare.Difference) bool {
		return !d.Ours && slices.Contains(restart.ContentFields, d.Path[0])
	})
}
