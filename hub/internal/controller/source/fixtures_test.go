package source

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

type annotations = map[string]string

var claimKind = schema.GroupKind{Group: "example.com", Kind: "Note"}

func itemWith(a annotations) *store.Item {
	item := &store.Item{}
	item.UID, item.Annotations = "live", a
	return item
}

func sourceNamed(name string) fleet.Source {
	src := fleet.Source{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations{}}}
	src.Spec.Git.URL, src.Spec.Path = "https://git.example.com/platform", name
	return src
}

// snapshotOf is that of the Source "own", on a hub with these others.
func snapshotOf(others ...fleet.Source) *snapshot {
	own := sourceNamed("own")
	return &snapshot{
		source: &own, sources: append([]fleet.Source{own}, others...), hubNamespace: "hub",
		revision: &revision{id: "id", commit: "abcdef123", author: "Ada"}, kinds: xrdKinds{claims: sets.New(claimKind)},
	}
}

func inDev(kind schema.GroupKind, name string) folder.ID {
	return folder.ID{GroupKind: kind, Namespace: "dev", Name: name}
}

func staleOf(id folder.ID, a annotations) staleResource {
	return newStaleResource(snapshotOf(), id, itemWith(a), deletion.LeftFolder)
}

func namesOf(stale []staleResource) string {
	var names []string
	for _, r := range stale {
		names = append(names, r.id.Name)
	}
	return strings.Join(names, " ")
}

// desiredOf reads the file dev/out.yaml, which has one manifest, for namespace dev.
func desiredOf(t *testing.T, text string) *desiredResource {
	t.Helper()
	docs, err := manifest.Parse("dev/out.yaml", []byte("---\n"+text))
	if err != nil || len(docs) != 1 {
		t.Fatalf("%s has %d manifests: %v", text, len(docs), err)
	}
	res, err := newResource(docs[0])
	if err != nil {
		t.Fatal(err)
	}
	return &desiredResource{resource: res, history: &history{}, id: scopeNamespace.place(res.stated, "dev")}
}

// wantFailure checks that an outcome has a failure with these words, or none if there are no words.
func wantFailure(t *testing.T, name string, o *outcome, words string) {
	t.Helper()
	got := ""
	if o != nil && o.failure != nil {
		got = o.failure.Error()
	}
	if !strings.Contains(got, words) || words == "" && got != "" {
		t.Errorf("%s: the failure is %q, want %q", name, got, words)
	}
}
