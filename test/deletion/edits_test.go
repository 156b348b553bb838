package deletion_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/axle-hub/axle/internal/testing/edittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the edits; 0 picks a new seed")
	edits = flag.Int("edits", 11, "how many edits to make")
)

// It restarts and restores the hub, and so runs alone. Both claims are on all three spokes.
func TestNoSequenceOfEditsLosesAResource(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("-seed=%d", *seed)
	r := newRig(t, push, "")
	r.applyEnvironment("rollout: {maxUnavailable: 3}", spokes...)
	for _, resource := range edittest.Resources {
		for _, spoke := range spokes {
			if resource.Existing {
				r.onSpoke(strings.ReplaceAll(manifestOf(resource, "none"), "$SPOKE", spoke))
			}
		}
	}
	for i, e := range edittest.Generate(rand.New(rand.NewPCG(*seed, 0)), *edits) {
		t.Logf("edit %d: %s of claim %d", i, e.Op, e.Claim)
		before, records := r.uids(), r.records()
		r.applyEdit(e)
		r.waitPruned(len(spokes) * (2 + len(e.After[0]) + len(e.After[1])))
		after := r.uids()
		for _, spoke := range spokes {
			retained := func(resource edittest.Resource) bool {
				return slices.ContainsFunc(records, func(record testenv.Resource) bool { return record.Str("spec.resource.name") == resource.Name+"-"+spoke })
			}
			if err := errors.Join(e.Lost(before[spoke], after[spoke], retained), e.Unfinished(after[spoke])); err != nil {
				t.Fatalf("edit %d on spoke %s: %v\nfrom %v\nto %v", i, spoke, err, e.Before, e.After)
			}
		}
	}
}

// manifestOf labels a resource with its entry, so that no two Objects can simply share it.
func manifestOf(resource edittest.Resource, entry string) string {
	if resource.Data {
		return volume(resource.Name+"-$SPOKE", "entry: "+entry)
	}
	return configMap(resource.Name+"-$SPOKE", "entry: "+entry)
}

func (r rig) uids() map[string]edittest.UIDs {
	all := map[string]edittest.UIDs{}
	for _, spoke := range spokes {
		all[spoke] = edittest.UIDs{}
		for _, resource := range edittest.Resources {
			ref := r.configMap(resource.Name + "-" + spoke)
			if resource.Data {
				ref.Kind = volumeKind
			}
			all[spoke][resource.Name] = uid(ref)
		}
	}
	return all
}

// applyState applies a claim. One more entry decides its health, and keeps its render from turning empty.
func (r rig) applyState(state edittest.State, claim int, healthy bool) testenv.Ref {
	name := fmt.Sprint("box-", claim)
	items := []string{itemIf(fmt.Sprint(healthy), "check", configMap(name+"-$SPOKE", ""))}
	for _, entry := range slices.Sorted(maps.Keys(state[claim])) {
		resource, policy := state[claim][entry], "deletionPolicy: Delete"
		if resource.Orphan {
			policy = "deletionPolicy: Orphan"
		}
		items = append(items, item(entry, manifestOf(resource, entry), policy))
	}
	return r.applyBox(name, items...)
}

func (r rig) applyEdit(e edittest.Edit) {
	switch e.Op {
	case edittest.Move:
		// Without a Source nothing ties the two edits together, so the claim that gains goes first.
		env.Hub.WaitCondition(r, r.applyState(e.After, 1-e.Claim, true), "Synced", "True")
		r.waitPruned(len(spokes) * (2 + len(e.Before[e.Claim]) + len(e.After[1-e.Claim])))
	case edittest.Undo:
		claim := r.applyState(e.Trial, e.Claim, false)
		env.Hub.WaitCondition(r, claim, "Healthy", "False", claim.Name+"-p")
		env.Run(r, "rollout", "undo", "box."+group+"/"+claim.Name, "-n", r.ns).OK(r)
		waitPhase(r, claim, "Undone")
	case edittest.Delete:
		remove(r, r.applyState(e.Before, e.Claim, true))
		r.waitPruned(len(spokes) * (1 + len(e.Before[1-e.Claim])))
	case edittest.Confirm:
		for _, record := range r.records() {
			applyAction(r, record.Ref(), "Delete")
		}
	case edittest.Restart:
		env.Axle.Restart(r)
	case edittest.Restore:
		r.restoreHub()
	}
	for _, claim := range []testenv.Ref{r.applyState(e.After, 0, true), r.applyState(e.After, 1, true)} {
		waitPhase(r, claim, "Complete")
		waitHealthy(r, claim)
	}
	// A record goes a moment after its resource is taken back.
	testenv.Eventually(r, func() error {
		for _, record := range r.records() {
			name := strings.TrimSuffix(record.Str("spec.resource.name"), "-"+record.Str("spec.spoke"))
			if e.After.Wants(edittest.Resource{Name: name, Data: true}) {
				return fmt.Errorf("%s is wanted, and still retained", name)
			}
		}
		return nil
	})
}

// restoreHub takes a backup, replaces the hub's cluster by an empty one, and restores it.
func (r rig) restoreHub() {
	key, err := age.GenerateX25519Identity()
	equal(r, "the error", err, nil)
	file := filepath.Join(r.TempDir(), "hub.age")
	env.Run(r, "backup", file, "--recipient", key.Recipient().String()).OK(r)
	env.Axle.Kill()
	equal(r, "the error", env.Hub.Wipe(r.Context()), nil)
	env.Axle.Start(r)
	env.Run(r, "restore", file, "--identity", env.WriteFile(r, "key.txt", key.String())).OK(r)
	defineStores(r, env.Hub)
}
