package converge

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/restart"
)

var sourceKinds = map[string]cluster.Kind{
	restart.Secret:    {GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Name: restart.Secret, Namespaced: true},
	restart.ConfigMap: {GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Name: restart.ConfigMap, Namespaced: true},
}

func sourceRef(workload cluster.Ref, s restart.Source) cluster.Ref {
	return sourceKinds[s.Kind].Ref(workload.Namespace, s.Name)
}

// keySource names the Secret with a workload's restart.Key. It is on the workload's cluster, where every
// engine finds it in any mode, and in its namespace, where its readers can read the sources anyway.
func keySource(workload Target) restart.Source {
	return restart.Source{Kind: restart.Secret, Name: "axle-restart-" + mark.Hash([]byte(workload.Kind+"/"+workload.Name))}
}

// keyIn returns the key in a Secret, or nil.
func keyIn(secret map[string]any) *restart.Key {
	raw, err := base64.StdEncoding.DecodeString(field.Text(secret, "data", "key"))
	if err != nil || len(raw) != len(restart.Key{}) {
		return nil
	}
	return (*restart.Key)(raw)
}

// restartInputs is what the restart of a workload depends on.
type restartInputs struct {
	sources []restart.Observed
	// keySecret is nil if there is none, or if it could not be read and keyRead is false.
	keySecret map[string]any
	keyRead   bool
	// unreadable names the first of these that the credentials may not read.
	unreadable *Problem
}

// readInputs reads the key, and the sources of the manifest and of the live workload, whoever writes them.
// Each is watched by its name, even beside an agent, whose reports have no secret values.
func (r *restarter) readInputs(ctx context.Context) (in restartInputs, pending error) {
	m, res, o := r.memory, r.resource, r.resource.observer
	if m.busy = true; m.firstRead.IsZero() {
		m.firstRead = r.schedule.start
	}
	otherInterests := len(o.interests)
	for i, source := range append([]restart.Source{keySource(res.spec.target)}, restart.Sources(res.spec.manifest, res.content())...) {
		live, watched, err := o.getAndWatch(ctx, sourceRef(res.ref, source))
		switch {
		case errors.Is(err, cluster.ErrPending):
			pending = err // Go on, so that the other watches start too.
			continue
		case cluster.Denied(err):
			in.unreadable = cmp.Or(in.unreadable, &Problem{CannotObserve, "restart on change: " + explain(err)})
		case err != nil:
			return restartInputs{}, err
		}
		if !watched {
			r.schedule.requeueAfter(refusedRetry)
		}
		seen := restart.Observed{Source: source}
		if live != nil {
			seen.Resource = live.Object
		}
		if i == 0 {
			in.keySecret, in.keyRead = seen.Resource, err == nil
		} else {
			in.sources = append(in.sources, seen)
		}
	}
	if pending != nil {
		return restartInputs{}, pending
	}
	m.interests = slices.Clone(o.interests[otherInterests:])
	if m.key = cmp.Or(keyIn(in.keySecret), m.key); m.key == nil {
		m.key = restart.NewKey()
	}
	return in, nil
}

// storeKey stores the key that is in use, unless the Secret has it. The workload owns the Secret, which
// therefore goes with it and is no reason to retain their namespace.
func (r *restarter) storeKey(ctx context.Context, secret map[string]any) (*Problem, error) {
	m, res, o := r.memory, r.resource, r.resource.observer
	workload, uid := res.spec.target, string(res.live.GetUID())
	owned := slices.ContainsFunc(field.List(secret, "metadata", "ownerReferences"), func(owner any) bool { return field.Text(owner, "uid") == uid })
	if owned && keyIn(secret) != nil {
		return nil, nil
	}
	if m.keyRetry.waiting(o, r.schedule, uid) {
		return m.keyRetry.problem()
	}
	ref := sourceRef(res.ref, keySource(workload))
	after, err := o.client.Apply(ctx, ref, map[string]any{
		"apiVersion": "v1", "kind": restart.Secret,
		"metadata": map[string]any{"namespace": ref.Namespace, "name": ref.Name, "ownerReferences": []any{
			map[string]any{"apiVersion": workload.APIVersion, "kind": workload.Kind, "name": workload.Name, "uid": uid},
		}},
		"data": map[string]any{"key": base64.StdEncoding.EncodeToString(m.key[:])},
	}, restartManager, true)
	if err != nil {
		return m.keyRetry.fail(o, r.schedule, asRefusal(classifyWriteError(res.spec, ApplyRefused, "restart on change: apply", ref, err)), uid)
	}
	m.keyRetry = writeRetry{}
	o.feeds.Note(res.spec.Name, ref, after, false)
	return nil, nil
}

// willBeRepaired reports whether a source's content is drift that its holder is going to repair, however
// long that takes. Pods do not restart for such content.
func (r *restarter) willBeRepaired(source restart.Observed) bool {
	live := &unstructured.Unstructured{Object: source.Resource}
	return slices.ContainsFunc(mark.OtherHolders(live, r.resource.spec.Name), func(holder string) bool {
		d, known := r.peers(holder)
		if !known {
			// An engine that has just started has not been told of every holder yet.
			starting := r.schedule.start.Before(r.memory.firstRead.Add(r.grace))
			if starting {
				r.schedule.requeueAfter(restartDebounce)
			}
			return starting
		}
		repairs := repairsContent(d, live)
		if repairs {
			r.schedule.requeueAfter(unwatchedRetry) // No watch tells if the holder's drift policy changes.
		}
		return repairs
	})
}

// repairsContent reports whether someone has changed content of a source that d would change back.
func repairsContent(d Desired, source *unstructured.Unstructured) bool {
	s, err := parseSpec(d)
	if d.ReportOnly || err != nil || s.target.Kind != source.GetKind() || s.target.Name != source.GetName() {
		return false
	}
	return slices.ContainsFunc(assess(s, source, evidence{}).changed, func(d compare.Difference) bool {
		return !d.Ours && slices.Contains(restart.ContentFields, d.Path[0])
	})
}
