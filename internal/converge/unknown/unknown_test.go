package unknown

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (body map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &body); err != nil {
		t.Fatal(err)
	}
	return body
}

func TestDrop(t *testing.T) {
	const (
		apply    = "failed to create typed patch object (ns/a; apps/v1, Kind=Deployment): "
		manifest = `{kind: Pod, spec: {old: 1, a.b/c: 2, items: [{name: "x]: .y", old: 3}, {name: z, old: 4}]}}`
	)
	for name, c := range map[string]struct {
		manifest, want string
		answers        []string
		dropped        []string
		refused        bool
	}{
		"nothing": {manifest: manifest, want: manifest},
		"one after the other": {
			manifest: manifest, want: `{kind: Pod, spec: {items: [{name: "x]: .y", old: 3}, {name: z, old: 4}]}}`,
			answers: []string{apply + ".spec.old: field not declared in schema", apply + ".spec.a.b/c: field not declared in schema"},
			dropped: []string{"spec.a.b/c", "spec.old"},
		},
		"several, and in every item": {
			manifest: manifest, want: `{kind: Pod, spec: {a.b/c: 2, items: [{name: "x]: .y"}, {name: z}]}}`,
			answers: []string{apply + "errors:\n  .spec.items[name=\"x]: .y\"].old: field not declared in schema\n  .spec.old: field not declared in schema"},
			dropped: []string{"spec.items[*].old", "spec.old"},
		},
		"a create": {
			manifest: manifest, want: `{kind: Pod, spec: {a.b/c: 2, items: [{name: "x]: .y"}, {name: z}]}}`,
			answers: []string{`strict decoding error: unknown field "spec.items[1].old", unknown field "spec.old"`},
			dropped: []string{"spec.items[*].old", "spec.old"},
		},
		"a wrong type":     {manifest: manifest, want: manifest, answers: []string{apply + ".spec.old: expected string, got 1"}, refused: true},
		"another's field":  {manifest: manifest, want: manifest, answers: []string{apply + ".spec.absent: field not declared in schema"}, refused: true},
		"a webhook's word": {manifest: manifest, want: manifest, answers: []string{`admission webhook "w" denied the request: unknown field "spec.old"`}, refused: true},
		"a Secret": {
			manifest: `{apiVersion: v1, kind: Secret, password: x}`, want: `{apiVersion: v1, kind: Secret, password: x}`,
			answers: []string{apply + ".password: field not declared in schema"}, refused: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			body, answers := parse(t, c.manifest), c.answers
			var last []string
			err := Drop(body, func(dropped []string) error {
				if last = dropped; len(answers) == 0 {
					return nil
				}
				answer := answers[0]
				answers = answers[1:]
				return apierrors.NewBadRequest(answer)
			})
			if diff := cmp.Diff(parse(t, c.want), body) + cmp.Diff(c.dropped, last); diff != "" || (err != nil) != c.refused {
				t.Errorf("got %v\n%s", err, diff)
			}
		})
	}
}

func TestAManifestForSomethingElseIsRefused(t *testing.T) {
	body := map[string]any{}
	for i := range 2 * MaxFields {
		body[fmt.Sprint("f", i)] = i
	}
	writes := 0
	err := Drop(body, func(dropped []string) error {
		writes++
		return apierrors.NewInternalError(errors.New(fmt.Sprint(".f", len(dropped), ": field not declared in schema")))
	})
	if err == nil || !strings.Contains(err.Error(), "not declared") || writes != MaxFields+1 {
		t.Errorf("got %v after %d writes", err, writes)
	}
}
