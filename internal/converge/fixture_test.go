package converge

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/restart"
)

var (
	noon         = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	configMapRef = sourceKinds[restart.ConfigMap].Ref("shop", "c")
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func toJSON(text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		panic(err)
	}
	return data
}

func parse(text string) (value map[string]any) {
	if err := json.Unmarshal(toJSON(text), &value); err != nil {
		panic(err)
	}
	return value
}

func manifestOf(apiVersion, kind, fields string) string {
	return `{apiVersion: ` + apiVersion + `, kind: ` + kind + `, metadata: {name: c, namespace: shop}, ` + fields + `}`
}

func configMap(data string) string { return manifestOf("v1", "ConfigMap", `data: {`+data+`}`) }

type option = func(*Desired)

func named(name string) option        { return func(d *Desired) { d.Name = name } }
func onHub(id string) option          { return func(d *Desired) { d.Hubs = []string{id} } }
func inNamespace(name string) option  { return func(d *Desired) { d.ClaimNamespace = name } }
func ignoring(paths ...string) option { return func(d *Desired) { d.Ignore = paths } }
func sensitive(path string) option    { return func(d *Desired) { d.Sensitive = []string{path} } }
func replacing(holder string) option  { return func(d *Desired) { d.Replaces = []string{holder} } }
func noCreate(d *Desired)             { d.Create = false }
func noUpdate(d *Desired)             { d.Update = false }
func reportOnly(d *Desired)           { d.ReportOnly = true }
func reclaim(d *Desired)              { d.Reclaim = true }
func withheld(d *Desired)             { d.Withheld = true }

// specOf returns the spec of the holder "a", which may create and update, unless the options say otherwise.
func specOf(manifest string, options ...option) *spec {
	d := Desired{Name: "a", Revision: "1", Create: true, Update: true}
	if manifest != "" {
		d.Manifest = toJSON(manifest)
	}
	for _, o := range options {
		o(&d)
	}
	s, err := parseSpec(d)
	if err != nil {
		panic(err)
	}
	return s
}

func peersOf(specs ...*spec) peers {
	return func(holder string) (Desired, bool) {
		if i := slices.IndexFunc(specs, func(s *spec) bool { return s.Name == holder }); i >= 0 {
			return specs[i].Desired, true
		}
		return Desired{}, false
	}
}

func observed(live *unstructured.Unstructured) observation {
	return observation{ref: configMapRef, live: live}
}

// A change makes the next state of a resource, which may be nil.
type change = func(*unstructured.Unstructured) *unstructured.Unstructured

// after returns the resource that the changes make.
func after(changes ...change) (live *unstructured.Unstructured) {
	for _, c := range changes {
		live = c(live)
	}
	return live
}

// applyOf is the engine's apply of a spec.
func applyOf(s *spec) change {
	return func(live *unstructured.Unstructured) *unstructured.Unstructured {
		body, _ := applyBody(s, observed(live), applyPlan{}, adopts(s, observed(live), "", false))
		return write(live, s.manager, "Apply", body)
	}
}

// editBy is someone else's update of the given fields.
func editBy(manager, fields string) change {
	return func(live *unstructured.Unstructured) *unstructured.Unstructured {
		return write(live, manager, "Update", parse(fields))
	}
}

// storing changes a field and not its manager, as admission does.
func storing(value any, path ...string) change {
	return func(live *unstructured.Unstructured) *unstructured.Unstructured {
		field.Put(live.Object, value, path...)
		return live
	}
}

// leftAs sets the state in a holder's mark.
func leftAs(holder string, state mark.State) change {
	return func(live *unstructured.Unstructured) *unstructured.Unstructured {
		m := mark.On(live, holder)
		m.State = state
		return storing(m.String(), "metadata", "annotations", mark.Key(holder))(live)
	}
}

var terminating = storing("2026-01-01T12:00:00Z", "metadata", "deletionTimestamp")

// write keeps managedFields as a server does for a schema with atomic lists: the manager comes to own each
// field in body, and the others lose those whose value changes.
func write(live *unstructured.Unstructured, manager, operation string, body map[string]any) *unstructured.Unstructured {
	if live == nil {
		live = &unstructured.Unstructured{Object: parse(`{metadata: {uid: u1, resourceVersion: "7"}}`)}
	}
	entries := slices.DeleteFunc(field.List(live.Object, "metadata", "managedFields"), func(e any) bool { return field.Text(e, "manager") == manager })
	owned := map[string]any{}
	var walk func(path, key field.Path, value any)
	walk = func(path, key field.Path, value any) {
		for name, below := range field.Map(value) {
			walk(path.Child(name), key.Child("f:"+name), below)
		}
		if field.Map(value) != nil {
			return
		}
		for _, e := range entries {
			if !reflect.DeepEqual(field.Get(live.Object, path...), value) {
				field.Put(field.Map(e, "fieldsV1"), nil, key...)
			}
		}
		field.Put(live.Object, value, path...)
		if !slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, strings.Join(path, ".")) {
			field.Put(owned, map[string]any{}, key...)
		}
	}
	walk(nil, nil, body)
	entry := map[string]any{"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": owned}
	field.Put(live.Object, append(entries, entry), "metadata", "managedFields")
	return live
}

func managersIn(patch map[string]any) (names []string) {
	for _, entry := range field.List(patch, "metadata", "managedFields") {
		names = append(names, field.Text(entry, "manager"))
	}
	return names
}

func reasonOf(p *Problem) Reason {
	if p == nil {
		return ""
	}
	return p.Reason
}

func conflictWith(manager string) []cluster.Conflict {
	return []cluster.Conflict{{Manager: manager, Field: "data.k"}}
}
