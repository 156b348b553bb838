package fault_test

import (
	_ "embed"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	maxClaims = 5
	maxParts  = 3

	// The Environments, each with a Composition of its name.
	patient = "patient"
	hasty   = "hasty"
	// broken is the release that never becomes Healthy.
	broken = "broken"
)

var (
	parcels  = testenv.KindOf("fault.test/v1", "Parcel")
	xparcels = testenv.KindOf("fault.test/v1", "XParcel")

	//go:embed testdata/composition.yaml
	composition string

	// editions counts the edits of each Composition. It outlasts a test, as the Compositions do.
	editions = map[string]int{}
)

// A parcel is a claim: so many ConfigMaps on each of some spokes.
type parcel struct {
	name, environment string
	spokes            []string
	parts             int
	// release is what the spokes should have. If undone, the claim asks for a broken one instead.
	release string
	undone  bool
}

func (p parcel) ref() testenv.Ref { return parcels.In(p.environment, p.name) }

// A team makes claims, and remembers what it has asked for.
type team struct {
	*testing.T
	rand   *rand.Rand
	claims map[string]parcel
	// dropped counts how often, since the fleet last settled, a claim gave up a spoke or a part.
	dropped map[slot]int
}

func newTeam(t *testing.T) *team {
	if len(env.Hub.List(t, parcels, "")) > 0 {
		t.Fatal("an earlier test failed, and left its claims")
	}
	w := &team{T: t, rand: newRand(t), claims: map[string]parcel{}, dropped: map[slot]int{}}
	w.editComposition(patient)
	w.editComposition(hasty)
	return w
}

func (w *team) editComposition(name string) {
	editions[name]++
	env.Hub.Applyf(w, composition, name, editions[name])
}

func (w *team) ask(p parcel) {
	w.Helper()
	before, release := w.claims[p.name], p.release
	for _, spoke := range before.spokes {
		if !slices.Contains(p.spokes, spoke) {
			w.dropped[slot{claim: p.name, spoke: spoke}]++
		}
	}
	for part := p.parts; part < before.parts; part++ {
		w.dropped[slot{claim: p.name, part: strconv.Itoa(part)}]++
	}
	if p.undone {
		release = broken
	}
	w.claims[p.name] = p
	env.Hub.Applyf(w, `
apiVersion: fault.test/v1
kind: Parcel
metadata: {name: %s, namespace: %s}
spec:
  compositionRef: {name: %[2]s}
  release: %s
  parts: %d
  placement: {selector: {matchExpressions: [{key: mode, operator: In, values: [%s]}]}}`,
		p.name, p.environment, release, p.parts, strings.Join(p.spokes, ", "))
}

func (w *team) withdraw(p parcel) {
	w.dropped[slot{claim: p.name}]++
	delete(w.claims, p.name)
	env.Hub.Delete(w, p.ref())
}

func (w *team) withdrawAll() {
	for _, p := range w.claims {
		w.withdraw(p)
	}
}

func (w *team) someSpokes() []string {
	set := 1 + w.rand.IntN(1<<len(spokes)-1)
	var chosen []string
	for i, spoke := range spokes {
		if set>>i&1 == 1 {
			chosen = append(chosen, spoke)
		}
	}
	return chosen
}

// work does one thing at random in the patient Environment.
func (w *team) work() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.claims)), func(name string) bool { return w.claims[name].environment != patient })
	release, parts := fmt.Sprintf("r%d", w.rand.IntN(1e6)), 1+w.rand.IntN(maxParts)
	if w.rand.IntN(maxClaims) >= len(names) {
		w.ask(parcel{name: testenv.Name(w), environment: patient, spokes: w.someSpokes(), parts: parts, release: release})
		return
	}
	p := w.claims[pick(w.rand, names)]
	switch choice := w.rand.IntN(12); {
	case choice < 3:
		p.release = release
		w.ask(p)
	case choice < 5:
		p.parts = parts
		w.ask(p)
	case choice < 8:
		p.spokes = w.someSpokes()
		w.ask(p)
	case choice < 10:
		w.withdraw(p)
	case choice < 11:
		w.editComposition(patient)
	default:
		w.tamper(p)
	}
}

// tamper edits or deletes a claim's ConfigMaps on one spoke, if that spoke is up.
func (w *team) tamper(p parcel) {
	spoke, deletes := env.Spoke(pick(w.rand, p.spokes)), w.rand.IntN(2) == 0
	var found corev1.ConfigMapList
	_ = spoke.Client.List(w.Context(), &found, client.MatchingLabels{"parcel": p.name})
	for i := range found.Items {
		// Either may lose a race with the delivery, and then there is no drift to repair.
		if c := &found.Items[i]; deletes {
			_ = spoke.Client.Delete(w.Context(), c)
		} else {
			c.Data = map[string]string{"release": "tampered"}
			_ = spoke.Client.Update(w.Context(), c)
		}
	}
}
