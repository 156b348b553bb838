package claim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAClaimCostsOneUpdateAndOneStatusAndARestartNothing(t *testing.T) {
	tm := newTeam(t)
	tm.ready(tm.claim("warm", "text: hello"))
	oneClaim := testenv.Requests{
		{Verb: "APPLY", Group: "claim.test", Resource: "memos"}:                      1,
		{Verb: "PUT", Group: "claim.test", Resource: "memos"}:                        1,
		{Verb: "PUT", Group: "claim.test", Resource: "memos", Subresource: "status"}: 1,
		{Verb: "POST", Group: "claim.test", Resource: "xmemos"}:                      1,
	}
	ours := func(r testenv.Request) bool {
		return r.Resource == "memos" || r.Resource == "events" || r.Resource == "xmemos" && r.Verb == "POST"
	}
	for _, name := range []string{"first", "after-a-restart"} {
		before := env.Hub.Requests(t)
		if name != "first" {
			env.Axle.Restart(t)
			testenv.Eventually(t, func() error {
				passes := env.Axle.Metrics(t).Sum("axle_reconciles_total", "kind=Memo.claim.test")
				return testenv.Expect(int(passes) >= len(env.Hub.List(t, memo, "")), "only %v claims have been reconciled", passes)
			})
		}
		tm.ready(tm.claim(name, "text: hello"))
		if diff := cmp.Diff(oneClaim, env.Hub.Requests(t).Since(before).Writes().Where(ours)); diff != "" {
			t.Errorf("writes for the claim %s (-want +got):\n%s", name, diff)
		}
	}
}

func TestABurstInOneNamespaceDoesNotHoldUpAnother(t *testing.T) {
	const burst = 120
	loud, quiet := team{t, env.Hub.NewNamespace(t)}, team{t, env.Hub.NewNamespace(t)}
	env.Axle.Kill()
	for i := range burst {
		loud.claim(fmt.Sprint("loud-", i), "text: hello")
	}
	for i := range 5 {
		quiet.claim(fmt.Sprint("quiet-", i), "text: hello")
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(xmemo.APIVersion)
	list.SetKind("XMemoList")
	created, err := env.Hub.Client.Watch(t.Context(), list, client.HasLabels{"crossplane.io/claim-name"})
	if err != nil {
		t.Fatal(err)
	}
	defer created.Stop()
	env.Axle.Start(t)

	seen := map[string]int{}
	for deadline := time.After(testenv.Timeout()); seen[quiet.name] < 5; {
		select {
		case event := <-created.ResultChan():
			if u, ok := event.Object.(*unstructured.Unstructured); ok && event.Type == watch.Added {
				seen[u.GetLabels()["crossplane.io/claim-namespace"]]++
			}
		case <-deadline:
			t.Fatalf("composites by namespace: %v", seen)
		}
	}
	if seen[loud.name] > burst/2 {
		t.Errorf("%d of the burst's %d composites came before the other namespace's five", seen[loud.name], burst)
	}
	for i := range burst {
		env.Hub.Delete(t, memo.In(loud.name, fmt.Sprint("loud-", i)))
	}
	testenv.Eventually(t, func() error { return testenv.Expect(len(loud.composites()) == 0, "the burst's composites remain") })
}
