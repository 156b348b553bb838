package cli_test

import (
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestStatusListsAClaimAcrossItsEnvironmentsInTheOrderOfPromotion(t *testing.T) {
	t.Parallel()
	revision := env.Hub.Get(t, webapp.In("prod", "shop")).Str("status.rollout.revision")
	text := run(t, "status").OK(t)
	expect(t, text, "^webapp/shop dev .*\nwebapp/shop stage .*\nwebapp/shop prod prod "+revision+" Complete 1/1 True True False")
	if strings.Contains(text, "\x1b") {
		t.Error("a pipe got colour")
	}
	if got := decode[status.Claims](t, "status --environment stage"); len(got) != 1 || got[0].Namespace != "stage" || got[0].Healthy != "True" {
		t.Errorf("stage has %+v", got)
	}
	expect(t, run(t, "status -n kube-system -o yaml").OK(t), `\A\[\]\n\z`)
}

func TestWatchPrintsEachChangeAndEndsCleanly(t *testing.T) {
	t.Parallel()
	name := team(t, "")
	cmd := exec.Command(testenv.Program(t, "axle"), "status", "--watch", "-n", name, "--kubeconfig", env.Hub.Kubeconfig)
	watch, err := sandbox.StartProcess(cmd, env.WriteFile(t, "watch.log", ""))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(watch.Kill)
	printed := func(pattern string) {
		t.Helper()
		testenv.Eventually(t, func() error { return matches(watch.Log(), pattern) })
	}
	printed("No claims")
	site := claim(t, name, "1")
	printed("webapp/site .* 1/1 True True False")
	env.Hub.Delete(t, site)
	printed(`No claims.\n\z`)
	if err := watch.Stop(); err != nil {
		t.Errorf("the watch ended with %v", err)
	}
}

func TestTreeMarksTheRootCause(t *testing.T) {
	t.Parallel()
	expect(t, run(t, "tree shop -n prod").OK(t), `^WebApp prod/shop - True True True False -\n└─ 5 resources prod .* all well; --all lists them\n\z`)
	healthy := run(t, "tree shop -n prod --all").OK(t)
	expect(t, healthy, "^WebApp prod/shop - True True True False", "^└─ XWebApp shop-prod-.* prod True", `─ Service prod-shop/shop \(Object shop-prod-.*\) prod True`)
	if strings.Contains(healthy, "ROOT CAUSE") {
		t.Errorf("a healthy claim has a root cause:\n%s", healthy)
	}

	name := team(t, "")
	site := claim(t, name, "broken")
	env.Hub.WaitCondition(t, site, "Healthy", "False", "site:broken")
	text := await(t, "tree webapps/site -n "+name, "├─ Deployment "+name+`-site/site \(Object .*\) dev .* False False ROOT CAUSE: .*site:broken`, `└─ \d more resources dev`).OK(t)
	if n := strings.Count(text, "cannot pull image"); n != 1 {
		t.Errorf("the cause is told %d times:\n%s", n, text)
	}
	expect(t, run(t, "status -n "+name).OK(t), "0/1 False False False .*site:broken")

	env.Hub.Patch(t, site, "spec: {compositionRef: {name: absent}}")
	await(t, "tree site -n "+name, "XWebApp .* ROOT CAUSE: .*absent")
	if tree := decode[status.Node](t, "tree site -n "+name); tree.RootCause || !tree.Children[0].RootCause {
		t.Errorf("the tree is %+v", tree)
	}
}

func TestDriftShowsTheFieldAndWhoChangedIt(t *testing.T) {
	t.Parallel()
	name := team(t, "drift: {policy: Report}")
	site, service := claim(t, name, "1"), testenv.Service.In(name+"-site", "site")
	env.Hub.WaitCondition(t, site, "Healthy", "True")
	expect(t, run(t, "drift site --exit-code -n "+name).OK(t), "No drift")
	for flag, want := range map[string]string{"--spoke": "there is no spoke absent", "-n": "there is no namespace absent"} {
		if got := run(t, "drift --exit-code "+flag+" absent"); got.Code == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("with %s: %+v", flag, got)
		}
	}

	spoke().Patch(t, service, "spec: {selector: {app.kubernetes.io/component: other}}", client.FieldOwner("by-hand"))
	await(t, "drift site -n "+name,
		"^Service "+name+`-site/site on dev \(claim `+name+`/site\): drifted\n.*selector.*changed by by-hand at 20.*\n - wanted "?web"?\n \+ found "?other`).OK(t)
	if run(t, "drift --exit-code -n "+name).Code == 0 || len(decode[status.Drifts](t, "drift --spoke prod -n "+name)) != 0 {
		t.Error("--exit-code succeeded, or --spoke kept another's drift")
	}

	env.Hub.Patch(t, testenv.Environment.Named(name), "spec: {drift: {policy: Repair}}")
	await(t, "drift --exit-code -n "+name, "repaired\n.*changed by by-hand").OK(t)
}

func TestSpokeList(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	env.Hub.Applyf(t, "{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s, labels: {edge: here}}, spec: {credentials: {source: Agent}}}", name)
	expect(t, run(t, "spoke list").OK(t), `^prod prod Push True .* v1\.\S+ Open`, "^"+name+" - Pull")
	for verb, state := range map[string]string{"cordon": "Cordoned", "drain": "Draining"} {
		run(t, "spoke "+verb+" "+name).OK(t)
		if got := decode[status.Spokes](t, "spoke list -l edge=here"); len(got) != 1 || got[0].Scheduling != state {
			t.Errorf("after %s: %+v", verb, got)
		}
		run(t, "spoke uncordon "+name).OK(t)
	}
	if got := decode[status.Spokes](t, "spoke list --environment stage"); len(got) != 1 || got[0].Name != "stage" {
		t.Errorf("stage has %+v", got)
	}
}
