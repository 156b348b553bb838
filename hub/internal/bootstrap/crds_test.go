package bootstrap

import (
	"encoding/json"
	"regexp"
	"strconv"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/apis/names"
)

// digests has one entry for each revision of the CRDs, oldest first.
var digests = []string{"c20fa40e0e", "2487287f6e"}

func TestAChangeOfTheCRDsRaisesTheRevision(t *testing.T) {
	all, err := crds.All()
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(all)
	if err != nil {
		t.Fatal(err)
	}
	// An older wording does no harm.
	descriptions := regexp.MustCompile(`"description":"(\\.|[^"\\])*",?`)
	digest := names.Hash(string(descriptions.ReplaceAll(text, nil)))
	if len(digests) != revision || digests[revision-1] != digest {
		t.Errorf("the CRDs have changed: add %q to digests and raise revision to match, so that no older replica undoes the change", digest)
	}
}

func TestACRDIsWrittenUnlessItIsAsWantedOrNewer(t *testing.T) {
	wanted, err := wantedCRDs(Options{})
	if err != nil {
		t.Fatal(err)
	}
	want := wanted["sources.fleet.axle.dev"]
	for name, test := range map[string]struct {
		revision       string
		differs, owned bool
		writes         bool
	}{
		"its own":                      {revision: strconv.Itoa(revision)},
		"its own, with another schema": {revision: strconv.Itoa(revision), differs: true, writes: true},
		"its own, with an owner":       {revision: strconv.Itoa(revision), owned: true, writes: true},
		"an older one":                 {revision: strconv.Itoa(revision - 1), differs: true, writes: true},
		"an older one that is alike":   {revision: strconv.Itoa(revision - 1), writes: true},
		"one without a revision":       {differs: true, writes: true},
		"a newer one":                  {revision: strconv.Itoa(revision + 1), differs: true},
	} {
		t.Run(name, func(t *testing.T) {
			have := want.DeepCopy()
			have.Annotations = map[string]string{revisionAnnotation: test.revision, "axle.dev/spec-hash": "earlier"}
			if test.differs {
				have.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["other"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
			}
			if test.owned {
				have.OwnerReferences = []metav1.OwnerReference{{Name: "owner"}}
			}
			switch next := upgraded(have, want); {
			case (next != nil) != test.writes:
				t.Errorf("it writes: %t, want %t", next != nil, test.writes)
			case next == nil:
			case upgraded(next, want) != nil:
				t.Error("it would write again")
			case next.Annotations["axle.dev/spec-hash"] != "earlier":
				t.Error("the hash is gone by which a replica of commit 8c7b347 takes the CRD for its own, and leaves it alone")
			}
		})
	}
}
