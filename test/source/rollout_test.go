package source_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestEachChangeHasItsCommitAndAnUndoneOneIsNotReady(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	env.Register(t, tm.name, env.Spoke("spoke"), "team="+tm.name)
	environment := env.Hub.Applyf(t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: %[1]s}, spec: {spokes: {matchLabels: {team: %[1]s}}, rollout: {}}}", tm.name)
	t.Cleanup(func() { env.Hub.Delete(t, environment) })
	claim := testenv.KindOf(tm.name+".example.com/v1", "Note").In(tm.name, "note")
	tm.Commit(files{"dev/platform.yaml": tm.platform(), "dev/note.yaml": tm.note("", "text: one")})
	src := tm.synced("dev")
	want := []string{tm.Git("rev-parse", "HEAD") + " test Complete"}
	env.Hub.WaitCondition(t, src, "Ready", "True")

	for _, change := range []files{
		{"dev/platform.yaml": strings.Replace(tm.platform(), "namespace: default", "namespace: default, labels: {new: revision}", 1)},
		{"dev/note.yaml": tm.note("", "text: two")},
	} {
		want = append(want, tm.Commit(change, "--author=Release job <job@example.com>")+" Release job Complete")
		tm.wake(src)
		env.Hub.WaitField(t, claim, "status.rollout.number", len(want))
		env.Hub.WaitField(t, claim, "status.rollout.phase", "Complete")
	}
	env.Hub.WaitCondition(t, src, "Ready", "True")

	env.Run(t, "rollout", "undo", "note."+tm.name+".example.com/note", "-n", tm.name).OK(t)
	env.Hub.WaitCondition(t, src, "Ready", "False", "Note "+tm.name+"/note", "undone on request")
	want[2] = strings.Replace(want[2], "Complete", "Undone", 1)
	var got []string
	for _, c := range xr.ReadHistory(env.Hub.Get(t, claim)).Changes {
		got = append(got, fmt.Sprintf("%s %s %s", c.Commit, c.Author, c.Outcome))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}
