package backup

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	must(0, u.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text)))))
	return u
}

func TestAFileOpensOnlyWholeAndWithItsKey(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	want := &Backup{Created: time.Unix(1e9, 0).UTC(), Namespace: "hub", Resources: []*unstructured.Unstructured{
		parse(`{apiVersion: v1, kind: Secret, metadata: {name: a}, big: 9007199254740993, text: "line\n<&>"}`),
	}}
	var file bytes.Buffer
	must(0, want.Write(&file, key.Recipient()))
	whole := file.Bytes()
	if diff := cmp.Diff(want, must(Read(bytes.NewReader(whole), key))); diff != "" {
		t.Error(diff)
	}
	if _, err := Read(bytes.NewReader(whole), must(age.GenerateX25519Identity())); err == nil {
		t.Error("another key opened it")
	}
	for i := 0; i < len(whole); i += 7 {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{whole[:i], flipped} {
			if _, err := Read(bytes.NewReader(damaged), key); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}

func TestFormatOneStaysReadableAndOthersAreRefused(t *testing.T) {
	const v1 = `{"format":"axle-backup","version":1,"created":"2026-01-02T03:04:05Z","namespace":"hub","resources":1}
{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"data":{"k":"s3cret"}}
`
	if b := must(decode(strings.NewReader(v1), int64(len(v1)))); b.Namespace != "hub" || b.Resources[0].GetName() != "a" {
		t.Errorf("got %+v", b)
	}
	if _, err := decode(strings.NewReader(v1), int64(len(v1))-1); !errors.Is(err, errTooLarge) {
		t.Errorf("past the limit, got %v", err)
	}
	for _, tc := range []struct{ old, changed, why string }{
		{`"version":1`, `"version":2`, "in format 2"},
		{"axle-backup", "other", "not an Axle backup"},
		{`"resources":1`, `"resources":2`, "after 1 of its 2"},
		{`"kind":"Secret",`, "", "after 0 of its 1"},
	} {
		_, err := decode(strings.NewReader(strings.Replace(v1, tc.old, tc.changed, 1)), maxBytes)
		if err == nil || !strings.Contains(err.Error(), tc.why) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, tc.why)
		}
	}
}

func TestKeyFilesAsEditorsSaveThem(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	save := func(text string) []string {
		file := filepath.Join(t.TempDir(), "keys")
		must(0, os.WriteFile(file, []byte("\ufeff# a comment\r\n\r\n"+text+"\r\n"), 0o600))
		return []string{file}
	}
	var file bytes.Buffer
	must(0, (&Backup{}).Write(&file, must(Recipients(nil, save(key.Recipient().String()), ""))...))
	if _, err := Read(&file, must(Identities(save(key.String()), ""))...); err != nil {
		t.Error(err)
	}
	if _, err := Recipients([]string{key.String()}, nil, ""); err == nil || strings.Contains(err.Error(), key.String()) {
		t.Errorf("a private key as a recipient gave %v", err)
	}
	if _, err := Identities(save(strings.Repeat("#\n", maxKeyFile)), ""); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("a huge file gave %v", err)
	}
}

func TestAPassphraseThatIsNotTextIsUsedAsItIs(t *testing.T) {
	const passphrase = "\xe9\x00\xff"
	file := filepath.Join(t.TempDir(), "passphrase")
	must(0, os.WriteFile(file, []byte(passphrase), 0o600))
	if got := must(readKeyFile(file)); got != passphrase {
		t.Errorf("got %q, want %q", got, passphrase)
	}
}

func TestNothingIsRestoredBeforeWhatItReads(t *testing.T) {
	last := stage(-1)
	for _, kinds := range [][]string{
		{"v1 Namespace", "apiextensions.k8s.io/v1 CustomResourceDefinition"},
		{"v1 Secret"},
		{"apiextensions.crossplane.io/v1 CompositionRevision", "pkg.crossplane.io/v1 ProviderRevision", "aws.crossplane.io/v1 ProviderConfig"},
		{"apiextensions.crossplane.io/v1 Composition", "fleet.axle.dev/v1alpha1 Environment"},
		{"kubernetes.crossplane.io/v1alpha2 Object", "example.org/v1 Source", "s3.aws.crossplane.io/v1 Bucket"},
		{"apiextensions.crossplane.io/v1 CompositeResourceDefinition"},
		{"pkg.crossplane.io/v1 Provider", "pkg.crossplane.io/v1 Configuration"},
		{"fleet.axle.dev/v1alpha1 RetainedResource"},
		{"fleet.axle.dev/v1alpha1 Source"},
	} {
		last++
		for _, kind := range kinds {
			if got := stageOf(parse("{apiVersion: " + strings.Replace(kind, " ", ", kind: ", 1) + "}")); got != last {
				t.Errorf("%s comes with the %s, want the %s", kind, stageNames[got], stageNames[last])
			}
		}
	}
}

func TestReferences(t *testing.T) {
	for resource, want := range map[string][]string{
		`{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: dev}}`:                              {"Namespace dev"},
		`{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: dev}, spec: {namespaces: [a]}}`:     {"Namespace a"},
		`{apiVersion: a.org/v1, kind: Claim, metadata: {namespace: a}, spec: {writeConnectionSecretToRef: {name: b}}}`: {"Namespace a", "Secret a/b"},
		`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {
  forProvider: {manifest: {secretRef: {namespace: spoke, name: a}}},
  references: [{patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: a, name: b}}, {patchesFrom: {apiVersion: v1, kind: Node, name: c}}]}}`: {"ConfigMap a/b"},
	} {
		var got []string
		for _, ref := range references(parse(resource)) {
			got = append(got, idOf(ref).String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s refers to %v, want %v", resource, got, want)
		}
	}
}

func TestWhatTheOldClusterAssignedIsDropped(t *testing.T) {
	for from, want := range map[string]string{
		`{apiVersion: v1, kind: Service, spec: {clusterIP: 10.0.0.9, clusterIPs: [10.0.0.9]}}`:                                 `{apiVersion: v1, kind: Service, spec: {}}`,
		`{apiVersion: v1, kind: Service, spec: {clusterIP: None}}`:                                                             `{apiVersion: v1, kind: Service, spec: {clusterIP: None}}`,
		`{apiVersion: batch/v1, kind: Job, spec: {selector: {}, template: {metadata: {labels: {controller-uid: a, app: b}}}}}`: `{apiVersion: batch/v1, kind: Job, spec: {template: {metadata: {labels: {app: b}}}}}`,
	} {
		got := parse(from)
		makePortable(got)
		if diff := cmp.Diff(parse(want), got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAManagerThatWroteSinceKeepsItsEntry(t *testing.T) {
	type entries = []metav1.ManagedFieldsEntry
	saved := entries{{Manager: "hub", APIVersion: "old"}, {Manager: "argo"}}
	got, changed := restoreManagers(entries{{Manager: fieldManager}, {Manager: "hub", APIVersion: "new"}}, saved)
	if want := (entries{{Manager: "hub", APIVersion: "new"}, {Manager: "argo"}}); !changed || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, changed := restoreManagers(entries{{Manager: "someone"}}, saved); changed {
		t.Error("a resource that the restore did not make was changed")
	}
}
