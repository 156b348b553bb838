package deletion

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/axle-hub/axle/internal/testing/edittest"
)

// model is a cluster whose holders do what a table of rules says. It lets go before it applies, which
// is the order that loses most. All its state is in the cluster, so a restart or a restore changes nothing.
type model struct {
	rules    []rule
	uids     edittest.UIDs
	origins  map[string]Origin
	retained map[edittest.Resource]bool
	created  int
}

func newModel(rules []rule) *model {
	m := &model{rules: rules, uids: edittest.UIDs{}, origins: map[string]Origin{}, retained: map[edittest.Resource]bool{}}
	for _, r := range edittest.Resources {
		if r.Existing {
			m.uids[r.Name], m.origins[r.Name] = "existing", Adopted
		}
	}
	return m
}

func (m *model) letGo(r edittest.Resource, f Facts) {
	f.OrphanPolicy, f.Origin, f.HoldsData = r.Orphan, m.origins[r.Name], r.Data
	switch decide(m.rules, f) {
	case Deleted:
		delete(m.uids, r.Name)
		delete(m.retained, r)
	case Retained:
		m.retained[r] = true
	case Left:
		m.origins[r.Name] = Adopted
	}
}

func (m *model) change(from, to edittest.State, cause Cause, onTrial bool) {
	for claim := range from {
		for entry, r := range from[claim] {
			if to[claim][entry] != r {
				m.letGo(r, Facts{Cause: cause, Wanted: to.Wants(r), Replacing: onTrial})
			}
		}
	}
	for _, r := range edittest.Resources {
		if !to.Wants(r) {
			continue
		}
		if delete(m.retained, r); m.uids[r.Name] == "" {
			m.created++
			m.uids[r.Name], m.origins[r.Name] = fmt.Sprint(m.created), Made
		}
	}
}

func (m *model) apply(e edittest.Edit) {
	switch e.Op {
	case edittest.Undo:
		m.change(e.Before, e.Trial, LeftRender, true)
		m.change(e.Trial, e.After, LeftRender, false)
	case edittest.Delete:
		m.change(e.Before, e.After, ByName, false)
	case edittest.Confirm:
		for r := range m.retained {
			m.letGo(r, Facts{Cause: Confirmed})
		}
	case edittest.Typo, edittest.Reorder:
		m.change(e.Before, e.After, TargetChanged, false)
	default:
		m.change(e.Before, e.After, LeftRender, false)
	}
}

// violation returns the first broken invariant in 200 seeded sequences.
func violation(rules []rule) error {
	for seed := range uint64(200) {
		m := newModel(rules)
		for i, e := range edittest.Generate(rand.New(rand.NewPCG(seed, 0)), 33) {
			before, retained := maps.Clone(m.uids), maps.Clone(m.retained)
			m.apply(e)
			if err := cmp.Or(e.Lost(before, m.uids, func(r edittest.Resource) bool { return retained[r] }), e.Unfinished(m.uids)); err != nil {
				return fmt.Errorf("seed %d, edit %d: %w", seed, i, err)
			}
		}
	}
	return nil
}

func TestNoSequenceOfEditsLosesAResource(t *testing.T) {
	if err := violation(rules); err != nil {
		t.Error(err)
	}
}

func TestThePropertyFailsWithoutAnyOneRule(t *testing.T) {
	for i, r := range rules {
		if err := violation(slices.Delete(slices.Clone(rules), i, i+1)); err == nil {
			t.Errorf("the invariants hold without the rule %q", r.name)
		} else {
			t.Logf("without %q: %v", r.name, err)
		}
	}
}
