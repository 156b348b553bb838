package source_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAnAdoptedResourceLosesAFieldThatLeavesTheFolder(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	manifest := func(name, data string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: " + tm.name + "}, data: {" + data + "}}\n"
	}
	both := func(data string) files {
		return files{"dev/a.yaml": manifest("created", data) + manifest("applied", data)}
	}
	theirs := func(name string) testenv.Resource {
		return testenv.Parse(t, manifest(name, "kept: a, dropped: b, theirs: c"))[0]
	}
	if err := env.Hub.Client.Create(t.Context(), theirs("created").Unstructured, client.FieldOwner("helm")); err != nil {
		t.Fatal(err)
	}
	if err := env.Hub.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(theirs("applied").Unstructured), client.FieldOwner("kubectl")); err != nil {
		t.Fatal(err)
	}

	tm.Commit(both("kept: a, dropped: b"))
	tm.push(tm.synced("dev"), both("kept: a"))
	for _, name := range []string{"created", "applied"} {
		if got, want := env.Hub.Get(t, tm.configMap(name)).Str("data"), "map[kept:a theirs:c]"; got != want {
			t.Errorf("ConfigMap %s has %s, want %s", name, got, want)
		}
	}
}

func TestAnInjectedBundleOutlastsTheFoldersEmptyOne(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	manifest := func(bundle, label string) string {
		return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: ` + tm.name + `, labels: {a: ` + label + `}},
  webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: "` + bundle + `", service: {namespace: a, name: a}}}]}`
	}
	tm.Commit(files{"dev/a.yaml": "---\n" + manifest("", "one")})
	src := tm.synced("dev")
	ref := env.Hub.Apply(t, "---\n"+manifest("Y2VydA==", "one"))
	tm.push(src, files{"dev/a.yaml": "---\n" + manifest("", "two")})
	if got := env.Hub.Get(t, ref).Str("webhooks[0].clientConfig.caBundle"); got != "Y2VydA==" {
		t.Errorf("the bundle became %q", got)
	}
}
