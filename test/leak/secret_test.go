package leak_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// The spokes, one for each mode of delivery.
var spokes = []string{"alone", "watched", "pulling"}

// secretSources holds, for each source of a secret, the start of a template that sets $p to it.
var secretSources = map[string]string{
	"extra":      fromExtra("extra"),
	"sealed":     fromExtra("sealed"),
	"git":        fromExtra("git"),
	"credential": `{{ $p = toString (getCredentialData . "c").password }}`,
	"connection": `{{ $p = dig "resources" "source" "connectionDetails" "password" "" .observed | b64dec }}
---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {annotations: { {{ setResourceNameAnnotation "source" }} }}
spec:
  providerConfigRef: {name: {{ $spec.spoke }} }
  managementPolicies: [Observe]
  forProvider: {manifest: {apiVersion: v1, kind: Namespace, metadata: {name: $NS}}}
  writeConnectionSecretToRef: {namespace: $NS, name: {{ $spec.id }} }
  connectionDetails: [{apiVersion: v1, kind: Secret, namespace: $NS, name: connection, fieldPath: data.password, toConnectionSecretKey: password}]`,
	"nested":  passToChild("nested", "XVault"),
	"claimed": passToChild("claimed", "Vault"),
}

func fromExtra(secret string) string {
	return `{{ range getExtraResources . "s" }}{{ $p = b64dec .resource.data.password }}{{ end }}
---
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: ExtraResources
requirements: {s: {apiVersion: v1, kind: Secret, namespace: $NS, matchName: ` + secret + `}}`
}

// passToChild leaves the encoding to a composite or a claim below, which reads no Secret itself.
func passToChild(secret, kind string) string {
	return fromExtra(secret) + `{{ if $p }}
---
apiVersion: secret.example.com/v1
kind: ` + kind + `
metadata: {namespace: $NS, name: {{ $spec.id }}-inner, annotations: { {{ setResourceNameAnnotation "inner" }} }}
spec: {{ merge (dict "password" $p "compositionRef" (dict "name" "given")) (pick $spec "id" "spoke" "fault" "note") | toJson }}
---
apiVersion: secret.example.com/v1
kind: XVault
status: {address: {{ dig "resources" "inner" "resource" "status" "address" "" .observed | quote }} }
{{ end }}{{ $p = "" }}`
}

// faults holds, for each way in which the secret makes a claim fail, what the claim must still say.
var faults = map[string]string{
	"fail":   `step "encode": template: manifests:`,
	"yaml":   `step "encode": the template's output`,
	"hub":    `metadata.labels: Invalid value`,
	"spoke":  `metadata.labels: Invalid value`,
	"health": `the health rule has no answer yet`,
}

// A fixture is a hub with the three spokes, and a namespace for everything.
type fixture struct {
	ns     string
	out    outputs
	agents map[string]*testenv.Process
}

func TestAPlantedSecretIsFoundNowhere(t *testing.T) {
	s := newFixture(t)
	labels := slices.Sorted(maps.Keys(secretSources))
	s.plantSecrets(t)

	// Each source goes to each spoke. The faults take the spokes in turn.
	var healthy []testenv.Ref
	failing := map[testenv.Ref]string{}
	for i, source := range labels {
		s.apply(t, composition(t, source, secretSources[source]))
		for _, spoke := range spokes {
			healthy = append(healthy, s.claim(t, source+"-"+spoke, source, spoke, "fault: none"))
		}
		for j, fault := range slices.Sorted(maps.Keys(faults)) {
			failing[s.claim(t, source+"-"+fault, source, spokes[(i+j)%len(spokes)], "fault: "+fault)] = faults[fault]
		}
	}

	t.Run("EveryFormIsDeliveredAndTheStatusStillWorks", func(t *testing.T) {
		for _, claim := range healthy {
			source, _, _ := strings.Cut(claim.Name, "-")
			s.delivered(t, claim, source)
		}
	})
	t.Run("AFailureSaysWhereAndWhat", func(t *testing.T) {
		for claim, words := range failing {
			env.Hub.Wait(t, claim, func(r testenv.Resource) error {
				return testenv.Expect(strings.Contains(r.Condition(keys.Healthy).Message, words), "it does not say %q", words)
			})
		}
	})
	t.Run("DriftShowsPathsAlone", func(t *testing.T) {
		for _, claim := range healthy {
			s.drift(t, claim.Name, "url", "edited", redact.Placeholder, redact.Placeholder)
		}
	})
	t.Run("ARenderThatReadsNoSecretShowsAll", s.unreadSecret)
	t.Run("AReferenceCopiesASecretUnseen", s.references)
	t.Run("ABadKubeconfigAndASealedTemplateFail", s.otherFailures)
	t.Run("TheMarkOutlastsTheSecretAndARestart", s.restartWithoutSecret)

	for _, args := range [][]string{{"status"}, {"drift"}, {"spoke", "list"}} {
		s.out.addCommand(t, args...)
	}
	for _, name := range []string{"extra-alone", "nested-pulling", "git-fail", "sealed-spoke", "connection-health"} {
		s.out.addCommand(t, "tree", "vault/"+name, "-n", s.ns)
	}
	s.out.addProcess(t, "the hub", env.Axle.Process)
	for spoke, agent := range s.agents {
		s.out.addProcess(t, "the agent of "+spoke, agent)
	}
	for where, text := range map[string]string{
		"objects": "data.url", "vaults": "the template's output", "xvaults": "the template's output", "sealedsecrets": "TemplateFailed", "events": "was left out",
		"axle drift": "data.url", "axle tree": "Invalid value", "the log of the hub": "Invalid value", "the log of the agent of pulling": "Invalid value",
	} {
		s.out.await(t, where, text)
	}
	s.out.search(t, append(labels, "reference", "kubeconfig")...)

	t.Run("ASourceWhoseYAMLFailsOnASecret", s.brokenSource)
	t.Run("AxleDiff", s.diff)
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	usual := env.Axle
	usual.Stop(t)
	t.Cleanup(func() { env.Axle = usual; usual.Start(t) })
	env.Axle = env.Hub.NewHub(t, "--log-level=debug")
	env.Axle.Start(t)

	s := &fixture{ns: env.Hub.NewNamespace(t), agents: map[string]*testenv.Process{}}
	xrd := env.Hub.ApplyFile(t, "testdata/vault.yaml")[0]
	s.apply(t, composition(t, "given", `{{ $p = $spec.password }}`))
	env.Register(t, "alone", env.Hub)
	env.Register(t, "watched", env.Hub)
	env.Hub.Applyf(t, pullConfig, "pulling")
	for _, spoke := range spokes[1:] {
		s.agents[spoke] = env.StartAgent(t, spoke, env.Hub, "--log-level=debug")
	}
	env.Hub.WaitCondition(t, xrd, "Offered", "True")
	s.out.follow(t)
	return s
}

func (s *fixture) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.ns) }

func (s *fixture) apply(t *testing.T, text string) testenv.Ref {
	t.Helper()
	return env.Hub.Apply(t, "---\n"+s.expand(text))
}

func (s *fixture) secret(label string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s}\nstringData: {password: %q}\n", s.ns, label, plant(label))
}

func (s *fixture) plantSecrets(t *testing.T) {
	t.Helper()
	for _, label := range []string{"extra", "credential", "connection", "nested", "claimed", "reference"} {
		s.apply(t, s.secret(label))
	}
	seal := env.Hub.Command("axle", "seal")
	seal.Stdin = s.secret("sealed")
	s.apply(t, seal.Run(t).OK(t))
	s.source(t, "git", s.secret("git"))
}

// source makes a Source that applies one file.
func (s *fixture) source(t *testing.T, name, file string) testenv.Ref {
	t.Helper()
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"secret.yaml": file})
	server := repo.ServeHTTPS()
	env.Hub.Applyf(t, `{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {username: %q, password: %q, ca.crt: %q}}`,
		testenv.HubNamespace, name, server.Username, server.Password, server.CA)
	return s.apply(t, fmt.Sprintf(`{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: %[1]s},
  spec: {git: {url: %[2]q, ref: main, secretRef: {name: %[1]s}}, namespace: $NS, interval: 1h}}`, name, server.URL))
}

// composition passes the value that start finds through every encoding.
func composition(t *testing.T, name, start string) string {
	t.Helper()
	encode, err := os.ReadFile("testdata/encode.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	credentials := ""
	if name == "credential" {
		credentials = "{name: c, source: Secret, secretRef: {namespace: $NS, name: credential}}"
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %s},
  spec: {compositeTypeRef: {apiVersion: secret.example.com/v1, kind: XVault}, mode: Pipeline, pipeline: [
    {step: encode, functionRef: {name: function-go-templating}, credentials: [%s],
      input: {apiVersion: gotemplating.fn.crossplane.io/v1beta1, kind: GoTemplate, source: Inline, inline: {template: %q}}},
    {step: ready, functionRef: {name: function-auto-ready}}]}}`,
		name, credentials, `{{ $spec := .observed.composite.resource.spec }}{{ $p := "" }}`+start+"\n"+string(encode))
}

func claimOf(id, composition, spoke, more string) string {
	return fmt.Sprintf(`{apiVersion: secret.example.com/v1, kind: Vault, metadata: {namespace: $NS, name: %[1]s},
  spec: {id: %[1]s, compositionRef: {name: %s}, spoke: %s, %s}}`, id, composition, spoke, more)
}

func (s *fixture) claim(t *testing.T, id, composition, spoke, more string) testenv.Ref {
	t.Helper()
	return s.apply(t, claimOf(id, composition, spoke, more))
}

// delivered checks that the spoke has each form that is searched for, and that a value which the
// spoke gave one resource reaches another, and the claim.
func (s *fixture) delivered(t *testing.T, claim testenv.Ref, label string) {
	t.Helper()
	config := s.settled(t, claim.Name)
	env.Hub.WaitField(t, claim, "status.address", config.Str("data.address"))
	data := config.Str("data")
	for name, form := range plant(label).forms() {
		if !strings.Contains(data, form) {
			t.Errorf("the search would miss %s, since it does not find it in %s", name, data)
		}
	}
}

// drift edits a key of a claim's ConfigMap, and waits for the record of that.
func (s *fixture) drift(t *testing.T, id, key, value, wanted, found string) {
	t.Helper()
	env.Hub.Patch(t, testenv.ConfigMap.In(s.ns, id), fmt.Sprintf(`{data: {%s: %q}}`, key, value))
	env.Hub.Wait(t, testenv.Object.Named(id+"-config"), func(r testenv.Resource) error {
		got := []string{r.Str("status.drift[0].path"), r.Str("status.drift[0].wanted"), r.Str("status.drift[0].found")}
		return testenv.Expect(slices.Equal(got, []string{"data." + key, wanted, found}), "the drift is %q", got)
	})
}

// unreadSecret is a render that is handed a connection secret, and has no use for it.
func (s *fixture) unreadSecret(t *testing.T) {
	s.apply(t, composition(t, "unread", secretSources["connection"]+`{{ if $p }}{{ $p = "an open value" }}{{ end }}`))
	failing := s.claim(t, "unread-fail", "unread", "alone", "fault: fail")
	env.Hub.WaitField(t, s.claim(t, "unread", "unread", "alone", "fault: none"), "status.copies.upper", "AN OPEN VALUE")
	env.Hub.WaitField(t, testenv.Object.Named("unread-config"), "status.atProvider.manifest.data.upper", "AN OPEN VALUE")
	s.settled(t, "unread")
	s.drift(t, "unread", "upper", "edited", "AN OPEN VALUE", "edited")
	env.Hub.WaitCondition(t, failing, keys.Synced, "False", "AN OPEN VALUE")
}

// settled returns a claim's ConfigMap once it has the Service's address, which is its last change.
func (s *fixture) settled(t *testing.T, id string) testenv.Resource {
	t.Helper()
	address := env.Hub.WaitExists(t, testenv.Service.In(s.ns, id)).Str("spec.clusterIP")
	return env.Hub.WaitField(t, testenv.ConfigMap.In(s.ns, id), "data.address", address)
}

func (s *fixture) references(t *testing.T) {
	const object = `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: %[1]s}, spec: {providerConfigRef: {name: %[2]s},
  forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: %[1]s}}}, references: [%[3]s]}}`
	const fromSecret = `{patchesFrom: {apiVersion: v1, kind: Secret, namespace: $NS, name: reference, fieldPath: data.password}, toFieldPath: "%s"}`
	for _, spoke := range spokes {
		copying := s.apply(t, fmt.Sprintf(object, "copy-"+spoke, spoke, fmt.Sprintf(fromSecret, "data.direct")+strings.ReplaceAll(`,
  {patchesFrom: {name: extra-SPOKE-config, fieldPath: status.atProvider.manifest.data.upper}, toFieldPath: data.observed},
  {patchesFrom: {name: extra-SPOKE-config, fieldPath: spec.forProvider.manifest.data.split}, toFieldPath: data.asked},
  {patchesFrom: {name: extra-SPOKE-service, fieldPath: status.atProvider.manifest.spec.type}, toFieldPath: data.open}`, "SPOKE", spoke)))
		refused := s.apply(t, fmt.Sprintf(object, "refused-"+spoke, spoke, fmt.Sprintf(fromSecret, "metadata.finalizers[0]")))

		env.Hub.WaitField(t, copying, "status.atProvider.manifest.data", strings.ReplaceAll("map[asked:X direct:X observed:X open:ClusterIP]", "X", redact.Placeholder))
		copied := testenv.ConfigMap.In(s.ns, copying.Name)
		env.Hub.WaitField(t, copied, "data.direct", base64.StdEncoding.EncodeToString([]byte(plant("reference"))))
		env.Hub.WaitField(t, copied, "data.observed", strings.ToUpper(string(plant("extra"))))
		env.Hub.WaitCondition(t, refused, keys.Synced, "False", redact.Placeholder)
	}
}

func (s *fixture) otherFailures(t *testing.T) {
	for name, kubeconfig := range map[string]string{
		"unparsed": "clusters: *" + plant("kubeconfig").forms()["hex"],
		"mistyped": fmt.Sprintf("{apiVersion: v1, kind: Config, users: [{name: u, user: %q}]}", plant("kubeconfig")),
	} {
		s.apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: %s}, stringData: {kubeconfig: %q}}`, name, kubeconfig))
		spoke := s.apply(t, fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %[1]s},
  spec: {credentials: {source: Secret, secretRef: {namespace: $NS, name: %[1]s, key: kubeconfig}}}}`, name))
		env.Hub.WaitCondition(t, spoke, keys.Reachable, "False", "not a kubeconfig")
	}
	sealed := testenv.SealedSecret.In(s.ns, "sealed")
	env.Hub.Patch(t, sealed, `{spec: {template: {data: {url: "{{ fail (upper .password) }}"}}}}`)
	env.Hub.WaitCondition(t, sealed, keys.Synced, "False", "TemplateFailed")
}

// restartWithoutSecret moves a claim to a Composition that reads no Secret, and then puts the old value back on the spoke.
func (s *fixture) restartWithoutSecret(t *testing.T) {
	s.out.addProcess(t, "the hub", env.Axle.Process)
	env.Axle.Restart(t)
	for _, spoke := range spokes {
		id := "credential-" + spoke
		before := env.Hub.Get(t, testenv.ConfigMap.In(s.ns, id))
		s.claim(t, id, "given", spoke, "fault: none, password: an open value")
		after := env.Hub.WaitField(t, before.Ref(), "data.upper", "AN OPEN VALUE")
		if got, want := after.Str("data.address"), before.Str("data.address"); got != want {
			t.Errorf("after a restart the address is %q, and not %q", got, want)
		}
		s.drift(t, id, "upper", before.Str("data.upper"), redact.Placeholder, redact.Placeholder)
	}
}

func (s *fixture) brokenSource(t *testing.T) {
	source := s.source(t, "broken", "apiVersion: v1\nkind: Secret\nmetadata: {name: broken}\nstringData:\n  password: *"+plant("broken").forms()["hex"]+"\n")
	env.Hub.WaitCondition(t, source, keys.Synced, "False", "secret.yaml")
	s.out.await(t, "sources", "secret.yaml")
	s.out.addCommand(t, "status")
	s.out.addProcess(t, "the hub", env.Axle.Process)
	s.out.search(t, "broken")
}

func (s *fixture) diff(t *testing.T) {
	xrd, err := os.ReadFile("testdata/vault.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// What the Composition puts into a Secret is a secret in its other resources too.
	const start = `{{ $p = $spec.password }}
---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {annotations: { {{ setResourceNameAnnotation "secret" }} }}
spec: {forProvider: {manifest: {apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: s}, stringData: {password: {{ quote $p }} }}}}`
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"platform/vault.yaml": string(xrd), "platform/diff.yaml": s.expand(composition(t, "diff", start)), "environments/dev/.keep": ""})
	repo.Commit(gittest.Files{
		"environments/dev/secret.yaml": s.secret("git"),
		"environments/dev/claim.yaml":  "---\n" + s.expand(claimOf("diff", "diff", "alone", fmt.Sprintf("fault: none, password: %q", plant("diff")))),
	})
	var out outputs
	for _, format := range []string{"text", "json", "markdown"} {
		result := testenv.Command{Program: "axle", Dir: repo.Dir, Args: []string{"diff", "--from", "main~1", "-o", format}}.Run(t)
		if result.Code != 1 || !strings.Contains(result.Stdout, "base32") {
			t.Errorf("axle diff -o %s does not show the ConfigMap: %+v", format, result)
		}
		out.add("axle diff -o "+format, result.Stdout+result.Stderr)
	}
	out.search(t, "diff", "git")
}
