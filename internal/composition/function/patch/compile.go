// Package patch implements patches and transforms. It is the built-in function-patch-and-transform, and also
// renders a Composition in Resources mode. The two differ in details, which a dialect selects.
//
// compile.go builds a program, and run.go runs it. patch.go applies one patch, and transform.go leads to the
// transforms. observe.go reads readiness and connection details from an existing resource.
package patch

import (
	"cmp"
	"context"
	"strconv"

	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Function is function-patch-and-transform.
var Function = step.Builtin{
	Name:        "function-patch-and-transform",
	InputGroup:  "pt.fn.crossplane.io",
	Description: "The patches, transforms and checks of Resources mode, `environment.patches`, and resources without a `base` that patch an earlier step's",
	Compile:     compileInput,
}

// maxPatches bounds the patches of a Composition after its patch sets have been expanded.
const maxPatches = 100_000

// A dialect says whose behaviour to copy, quirks included: Crossplane's legacy Resources mode, or that of
// function-patch-and-transform in a pipeline.
type dialect int

const (
	legacy dialect = iota
	pipeline
)

type program struct {
	dialect     dialect
	environment []*patch
	templates   []template
}

type template struct {
	name    string
	base    map[string]any // nil to patch what an earlier step made
	patches []*patch
	details []connectionDetail
	checks  []readinessCheck
}

// AnonymousName is the name of the template at a position, if it has none of its own.
func AnonymousName(position int) string { return "resource-" + strconv.Itoa(position) }

// Names returns the names of a Composition's resources, by position.
func Names(templates []v1.ComposedTemplate) []string {
	names := make([]string, len(templates))
	for i, t := range templates {
		names[i] = cmp.Or(t.Name, AnonymousName(i))
	}
	return names
}

// CompileLegacy compiles the resources of Resources mode, and the patches of spec.environment in either mode.
func CompileLegacy(c step.Checker, environment *v1.EnvironmentConfiguration, sets []v1.PatchSet, templates []v1.ComposedTemplate) step.Func {
	return legacy.compile(c, environment, sets, templates)
}

func compileInput(c step.Checker, input []byte) step.Func {
	var in struct {
		step.InputHeader
		Environment struct {
			Patches []v1.Patch `json:"patches"`
		} `json:"environment"`
		PatchSets []v1.PatchSet         `json:"patchSets"`
		Resources []v1.ComposedTemplate `json:"resources"`
		// Only Crossplane 2's composites, which have no connection secret of their own, use this.
		WriteConnectionSecretToRef any `json:"writeConnectionSecretToRef"`
	}
	if !c.Decode(input, &in) {
		return nil
	}
	c.Require("resources", len(in.Resources)+len(in.Environment.Patches) > 0)
	return pipeline.compile(c, &v1.EnvironmentConfiguration{Patches: in.Environment.Patches}, in.PatchSets, in.Resources)
}

func (d dialect) compile(c step.Checker, environment *v1.EnvironmentConfiguration, sets []v1.PatchSet, templates []v1.ComposedTemplate) step.Func {
	p := &program{dialect: d}
	if environment != nil {
		for i, spec := range environment.Patches {
			p.environment = append(p.environment, d.patch(c.At("environment").Item("patches", i), spec, environmentRoutes, "environment", i))
		}
	}
	if len(templates) > step.MaxResources {
		c.At("resources").Failf("has more than the limit of %d items", step.MaxResources)
		return nil
	}
	shared := d.patchSets(c, sets)
	seen, room := map[string]bool{}, maxPatches
	for i, name := range Names(templates) {
		c := c.Item("resources", i).In("resource", name)
		if d == pipeline {
			c.Require("name", templates[i].Name != "")
		}
		// In a pipeline a later resource replaces an earlier one of its name, or patches it.
		if d == legacy && seen[name] {
			c.At("name").Failf("is the name of an earlier resource")
		}
		seen[name] = true
		t := d.template(c, name, templates[i])
		for j, spec := range templates[i].Patches {
			c := c.Item("patches", j)
			patches, defined := shared[spec.PatchSetName]
			if spec.Type != v1.PatchFromSet {
				patches = []*patch{d.patch(c, spec, resourceRoutes, "", j)}
			} else if !defined {
				c.At("patchSetName").Failf("no patch set is called %q", spec.PatchSetName)
			}
			if room -= len(patches); room < 0 {
				c.Failf("makes more than the limit of %d patches", maxPatches)
				return nil
			}
			t.patches = append(t.patches, patches...)
		}
		p.templates = append(p.templates, t)
	}
	// The errors of run name only paths and types. patch.describe alone quotes a value, and only a public one.
	return func(ctx context.Context, s *step.State) error { return redact.Safe(p.run(ctx, s)) }
}

func (d dialect) patchSets(c step.Checker, sets []v1.PatchSet) map[string][]*patch {
	compiled := map[string][]*patch{}
	for i, set := range sets {
		c := c.Item("patchSets", i).In("patch set", set.Name)
		c.Require("name", set.Name != "")
		var patches []*patch
		for j, spec := range set.Patches {
			if c := c.Item("patches", j); spec.Type == v1.PatchFromSet {
				c.At("type").Failf("a patch set cannot include another")
			} else {
				patches = append(patches, d.patch(c, spec, resourceRoutes, "patch set "+strconv.Quote(set.Name), j))
			}
		}
		compiled[set.Name] = patches
	}
	return compiled
}

func (d dialect) template(c step.Checker, name string, spec v1.ComposedTemplate) template {
	t := template{name: name}
	if len(spec.Base.Raw) > 0 && kjson.Unmarshal(spec.Base.Raw, &t.base) != nil {
		c.At("base").Failf("must be an object")
	}
	if t.base != nil {
		c.At("base").Require("kind", value.At[string](t.base, "kind") != "")
	}
	if d == legacy && c.Require("base", t.base != nil) {
		metadata := value.At[map[string]any](t.base, "metadata")
		delete(metadata, "name")
		delete(metadata, "namespace")
	}
	for i, detail := range spec.ConnectionDetails {
		t.details = append(t.details, d.connectionDetail(c.Item("connectionDetails", i), detail))
	}
	for i, check := range spec.ReadinessChecks {
		t.checks = append(t.checks, d.readinessCheck(c.Item("readinessChecks", i), check))
	}
	if len(t.checks) == 0 {
		t.checks = []readinessCheck{matchCondition(v1.MatchCondition{})}
	}
	return t
}
