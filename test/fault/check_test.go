package fault_test

import (
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A slot is a place that one resource should fill. A claim's has no spoke, and a composite's no part.
type slot struct{ kind, claim, spoke, part string }

type deletion struct {
	slot slot
	uid  types.UID
}

func slotOf(r testenv.Resource) (slot, bool) {
	labelled := func(at string) slot {
		return slot{r.GetKind(), r.Str(at + ".parcel"), r.Str(at + ".spoke"), r.Str(at + ".part")}
	}
	switch r.Ref().Kind {
	case parcels:
		return slot{kind: r.GetKind(), claim: r.GetName()}, true
	case xparcels:
		return slot{kind: r.GetKind(), claim: r.Str("spec.claimRef.name"), spoke: r.Str("spec.fleet.spoke")}, true
	case testenv.Object:
		return labelled("spec.forProvider.manifest.metadata.labels"), true
	case testenv.ConfigMap:
		return labelled("metadata.labels"), true
	}
	return slot{}, false
}

// settle waits until the fleet is as asked, and then checks that nothing went unasked on the way.
// It calls meanwhile before each look.
func (w *team) settle(meanwhile func()) {
	w.Helper()
	testenv.Eventually(w, func() error {
		meanwhile()
		return w.judge()
	})
	for s, n := range fleet.takeDeletions() {
		// A wave may pair a claim's old parts with its new spokes, so either reason is enough.
		asked := w.dropped[slot{claim: s.claim}] + w.dropped[slot{claim: s.claim, spoke: s.spoke}]
		if s.part != "" {
			asked += w.dropped[slot{claim: s.claim, part: s.part}]
		}
		if n > asked || s.kind == parcels.Kind {
			w.Fatalf("%v was deleted %d times, and given up %d times", s, n, asked)
		}
	}
	clear(w.dropped)
}

// judge says how the fleet differs from what was asked.
func (w *team) judge() error {
	found, err := w.survey()
	if err != nil {
		return err
	}
	take := func(s slot, check func(testenv.Resource) error) testenv.Resource {
		r, ok := found[s]
		delete(found, s)
		if !ok {
			err = errors.Join(err, fmt.Errorf("%v is missing", s))
		} else if problem := errors.Join(check(r), field(r, "metadata.deletionTimestamp", "")); problem != nil {
			err = errors.Join(err, fmt.Errorf("%v: %w", s, problem))
		}
		return r
	}
	for _, p := range w.claims {
		take(slot{kind: parcels.Kind, claim: p.name}, p.checkClaim)
		for _, spoke := range p.spokes {
			take(slot{kind: xparcels.Kind, claim: p.name, spoke: spoke}, isWell)
			for part := range p.parts {
				at := slot{testenv.ConfigMap.Kind, p.name, spoke, strconv.Itoa(part)}
				live := take(at, func(r testenv.Resource) error {
					return errors.Join(field(r, "data.release", p.release), field(r, "data.edition", editions[p.environment]))
				})
				at.kind = testenv.Object.Kind
				take(at, func(r testenv.Resource) error { return errors.Join(isWell(r), mirrors(r, live)) })
			}
		}
	}
	for s, r := range found {
		err = errors.Join(err, fmt.Errorf("%v is left over as %s, deleted at %q, with finalizers %v and conditions %s",
			s, r.GetName(), r.Str("metadata.deletionTimestamp"), r.GetFinalizers(), r.Str("status.conditions")))
	}
	return errors.Join(err, w.checkSpokes())
}

// survey reads all that descends from claims, and fails if anything exists twice or on the wrong spoke.
func (w *team) survey() (map[slot]testenv.Resource, error) {
	var all []testenv.Resource
	for _, kind := range []testenv.Kind{parcels, xparcels, testenv.Object} {
		all = append(all, env.Hub.List(w, kind, "")...)
	}
	for _, spoke := range spokes {
		for _, r := range env.Spoke(spoke).List(w, testenv.ConfigMap, "parcel") {
			if r.GetLabels()["spoke"] != spoke {
				w.Fatalf("%s holds another spoke's resource:\n%s", spoke, r)
			}
			all = append(all, r)
		}
	}
	found := map[slot]testenv.Resource{}
	for _, r := range all {
		s, _ := slotOf(r)
		if other, taken := found[s]; taken {
			return nil, fmt.Errorf("%v exists twice, as %s and %s", s, other.GetName(), r.GetName())
		}
		found[s] = r
	}
	return found, nil
}

func (p parcel) checkClaim(r testenv.Resource) error {
	phase, synced := "Complete", "True"
	if p.undone {
		phase, synced = "Undone", "False"
	}
	return errors.Join(condition(r, keys.Synced, synced), runsWell(r), field(r, "status.rollout.phase", phase), field(r, "status.delivered", p.release),
		field(r, "status.placement.copies", len(p.spokes)), field(r, "status.placement.healthy", len(p.spokes)))
}

func (w *team) checkSpokes() (err error) {
	for _, spoke := range spokes {
		config := env.Hub.Get(w, testenv.ProviderConfig.Named(spoke))
		err = errors.Join(err, condition(config, keys.Reachable, "True"))
		if spoke != push {
			err = errors.Join(err, condition(config, keys.AgentConnected, "True"))
		}
	}
	return err
}

func isWell(r testenv.Resource) error {
	return errors.Join(condition(r, keys.Synced, "True"), runsWell(r))
}

func runsWell(r testenv.Resource) error {
	return errors.Join(condition(r, keys.Ready, "True"), condition(r, keys.Healthy, "True"), condition(r, keys.Drifted, "False"))
}

func mirrors(object, live testenv.Resource) error {
	if live.Unstructured == nil {
		return nil // reported as missing
	}
	const at = "status.atProvider.manifest."
	return errors.Join(field(object, at+"metadata.uid", live.GetUID()), field(object, at+"data", live.Str("data")))
}

func field(r testenv.Resource, path string, want any) error {
	return testenv.Expect(r.Str(path) == fmt.Sprint(want), "%s is %q, want %q", path, r.Str(path), fmt.Sprint(want))
}

func condition(r testenv.Resource, conditionType, status string) error {
	c := r.Condition(conditionType)
	return testenv.Expect(string(c.Status) == status && c.ObservedGeneration == r.GetGeneration(),
		"%s of %s is %q at generation %d of %d (%s: %s), want %s",
		conditionType, r.GetName(), c.Status, c.ObservedGeneration, r.GetGeneration(), c.Reason, c.Message, status)
}
