package sealed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestEachScopeOpensOnlyWhereItShould(t *testing.T) {
	t.Parallel()
	for scope, opens := range map[string]struct{ renamed, elsewhere bool }{
		"strict":         {},
		"namespace-wide": {renamed: true},
		"cluster-wide":   {renamed: true, elsewhere: true},
	} {
		for tool, seal := range map[string]func(t *testing.T, secret string) string{
			"kubeseal": func(t *testing.T, secret string) string { return kubeseal(t, env.Hub, secret, "--scope="+scope) },
			"axle": func(t *testing.T, secret string) string {
				cmd := env.Hub.Command("axle", "seal", "--scope="+scope)
				cmd.Stdin = secret
				return cmd.Run(t).OK(t)
			},
		} {
			t.Run(scope+" by "+tool, func(t *testing.T) {
				home, other := env.Hub.NewNamespace(t), env.Hub.NewNamespace(t)
				sealed := seal(t, secretYAML(home, "db"))
				waitUnsealed(t, env.Hub, env.Hub.Apply(t, sealed))

				for text, want := range map[string]bool{moved(t, sealed, home, "renamed"): opens.renamed, moved(t, sealed, other, "db"): opens.elsewhere} {
					ref := env.Hub.Apply(t, text)
					if want {
						waitUnsealed(t, env.Hub, ref)
						continue
					}
					waitRefused(t, env.Hub, ref, "WrongName", "sealed for another name", home, scope)
					if env.Hub.Exists(t, secretOf(ref)) {
						t.Errorf("%s was unsealed", ref)
					}
				}
			})
		}
	}
}

func TestBadValuesAreNamedAndHarmNoSecret(t *testing.T) {
	t.Parallel()
	sealed := env.Hub.Apply(t, kubeseal(t, env.Hub, secretYAML("default", testenv.Name(t))))
	waitUnsealed(t, env.Hub, sealed)
	for _, tc := range [][2]string{
		{`{encryptedData: {extra: "not base64"}}`, `Malformed: the value "extra"`},
		{`{encryptedData: {extra: AA==}}`, `NoMatchingKey: the value "extra"`},
		{`{encryptedData: {extra: null}, data: AA==}`, "Malformed: spec.data"},
		{`{data: null, template: {type: kubernetes.io/tls}}`, "SecretRefused"},
	} {
		env.Hub.Patch(t, sealed, "spec: "+tc[0])
		waitRefused(t, env.Hub, sealed, tc[1])
		if secret := env.Hub.Get(t, secretOf(sealed)); secret.Str("data") != fmt.Sprint(map[string]any{"password": encoded(password)}) {
			t.Errorf("after %s the Secret is:\n%s", tc[0], secret)
		}
	}
	if got := env.Axle.Metrics(t).Sum("axle_sealed_secrets_failing"); got < 1 {
		t.Errorf("axle_sealed_secrets_failing is %v", got)
	}
}

func TestTheSecretFollowsItsSealedSecret(t *testing.T) {
	t.Parallel()
	sealed := env.Hub.Apply(t, kubeseal(t, env.Hub, secretYAML("default", testenv.Name(t))))
	secret := waitUnsealed(t, env.Hub, sealed).Ref()

	env.Hub.Patch(t, sealed, "spec: {template: {metadata: {labels: {team: shop}}}}")
	env.Hub.WaitField(t, secret, "metadata.labels.team", "shop")

	env.Hub.Patch(t, secret, "{metadata: {labels: {theirs: kept}}, data: {password: AA==, stray: AA==}}")
	env.Hub.Patch(t, sealed, "spec: {template: {metadata: {labels: {team: null}}}}")
	got := env.Hub.WaitField(t, secret, "metadata.labels.team", "")
	if got.Str("metadata.labels.theirs") != "kept" || got.Str("data.stray") != "" || got.Str("data.password") != encoded(password) {
		t.Errorf("want the data put back and another's label kept:\n%s", got)
	}

	env.Hub.Delete(t, secret)
	if got := waitUnsealed(t, env.Hub, sealed); got.Str("metadata.ownerReferences[0].uid") != string(env.Hub.Get(t, sealed).GetUID()) {
		t.Errorf("the SealedSecret does not own its Secret:\n%s", got)
	}
}

func TestAnothersSecretIsTakenOnlyWithItsConsent(t *testing.T) {
	t.Parallel()
	for consent, want := range map[string]struct {
		theirs string
		owners int
	}{"managed": {"", 1}, "patch": {"AA==", 0}} {
		t.Run(consent, func(t *testing.T) {
			name := testenv.Name(t)
			secret := env.Hub.Applyf(t, "{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {theirs: AA==}}", name)
			version := env.Hub.Get(t, secret).GetResourceVersion()
			sealed := env.Hub.Apply(t, kubeseal(t, env.Hub, secretYAML("default", name)))
			annotation := "metadata: {annotations: {sealedsecrets.bitnami.com/" + consent + `: "true"}}`

			env.Hub.Patch(t, sealed, "spec: {template: {"+annotation+"}}")
			waitRefused(t, env.Hub, sealed, "SecretNotOwned")
			if got := env.Hub.Get(t, secret); got.GetResourceVersion() != version {
				t.Fatalf("the Secret was changed:\n%s", got)
			}

			env.Hub.Patch(t, secret, annotation)
			if got := waitUnsealed(t, env.Hub, sealed); got.Str("data.theirs") != want.theirs || len(got.GetOwnerReferences()) != want.owners {
				t.Errorf("want %+v:\n%s", want, got)
			}
		})
	}
}

func TestARestoredSecretIsOwnedAgain(t *testing.T) {
	t.Parallel()
	for name, restore := range map[string]string{
		"stale owner":                  "{}",
		"stripped owner":               "metadata: {ownerReferences: null}",
		"made by the other controller": "metadata: {annotations: null}",
	} {
		t.Run(name, func(t *testing.T) {
			text := kubeseal(t, env.Hub, secretYAML("default", testenv.Name(t)))
			sealed := env.Hub.Apply(t, text)
			before := waitUnsealed(t, env.Hub, sealed)
			env.Hub.Delete(t, sealed) // this cluster has no garbage collector
			env.Hub.Patch(t, before.Ref(), restore)

			owner := env.Hub.Get(t, env.Hub.Apply(t, text)).GetUID()
			after := env.Hub.WaitField(t, before.Ref(), "metadata.ownerReferences[0].uid", owner)
			if after.GetUID() != before.GetUID() || len(after.GetOwnerReferences()) != 1 {
				t.Errorf("want the same Secret with one owner:\n%s", after)
			}
		})
	}
}

func TestTemplates(t *testing.T) {
	t.Parallel()
	sealed := env.Hub.Apply(t, kubeseal(t, env.Hub, secretYAML("default", testenv.Name(t))))
	env.Hub.Patch(t, sealed, `spec: {template: {data: {user: shop, password: ignored, url: 'db://{{ .user | upper }}:{{ index . "password" }}@db'}}}`)
	env.Hub.WaitField(t, secretOf(sealed), "data.url", encoded("db://SHOP:"+password+"@db"))
	waitUnsealed(t, env.Hub, sealed)

	// The controller's unit tests have the other faults. These two need the hub's log, and its own limit on time.
	for _, template := range []string{`{{ fail .password }}`, `{{ range 100000000000 }}{{ end }}`} {
		env.Hub.Patch(t, sealed, fmt.Sprintf("spec: {template: {data: {url: %q}}}", template))
		waitRefused(t, env.Hub, sealed, "TemplateFailed", `"url"`)
	}
}

func TestNothingIsWrittenTwice(t *testing.T) {
	seal := func() testenv.Ref {
		return env.Hub.Apply(t, kubeseal(t, env.Hub, secretYAML("default", testenv.Name(t))))
	}
	plain, salted := seal(), seal()
	env.Hub.Patch(t, salted, `spec: {template: {data: {salt: "{{ randAlphaNum 16 }}"}}}`)
	versions := func(refs ...testenv.Ref) string {
		var all []string
		for _, ref := range refs {
			all = append(all, waitUnsealed(t, env.Hub, ref).GetResourceVersion(), env.Hub.Get(t, ref).GetResourceVersion())
		}
		return strings.Join(all, " ")
	}

	before := versions(plain, salted)
	versions(seal())
	if after := versions(plain, salted); after != before {
		t.Errorf("an idle hub moved the versions from %s to %s", before, after)
	}

	before, cert := versions(plain, salted), certificate(t, env.Hub)
	env.Axle.Restart(t)
	versions(seal())
	if after := versions(plain, salted); after != before || certificate(t, env.Hub) != cert {
		t.Errorf("a restart changed the key, or moved the versions from %s to %s", before, after)
	}
}
