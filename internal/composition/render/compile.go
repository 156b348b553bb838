package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/function/envconfigs"
	"github.com/axle-hub/axle/internal/composition/function/patch"
	"github.com/axle-hub/axle/internal/composition/internal/step"
)

// A Program is a compiled Composition. It is safe for concurrent use.
type Program struct {
	name string
	// compositeType is the composite's kind, at the version that the Composition names.
	compositeType schema.GroupVersionKind
	// stages are the environment, and then the steps of a pipeline or the resources of Resources mode.
	stages []step.Func
	// templateNames names the resources of Resources mode in order, and is nil in Pipeline mode.
	templateNames []string
	reads         []Read
	deferred      []Problem
	// source returns the Composition as data. Its words are public when secrets are traced.
	source      func() any
	readsMirror bool
}

// An InvalidError lists everything that is wrong with a Composition.
type InvalidError struct {
	Composition string
	Problems    []Problem
}

func (e *InvalidError) Error() string {
	const shown = 3
	var texts []string
	for _, p := range e.Problems[:min(len(e.Problems), shown)] {
		texts = append(texts, p.Error())
	}
	if rest := len(e.Problems) - shown; rest > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", rest))
	}
	return shorten(fmt.Sprintf("Composition %q: %s", e.Composition, strings.Join(texts, "; ")))
}

// Compile checks a Composition and prepares it for rendering. Its error is an *InvalidError.
func Compile(name string, spec *v1.CompositionSpec) (*Program, error) {
	spec = spec.DeepCopy() // compiled steps keep pointers into it
	var found step.Findings
	c := found.Spec()
	c.Require("compositeTypeRef.apiVersion", spec.CompositeTypeRef.APIVersion != "")
	c.Require("compositeTypeRef.kind", spec.CompositeTypeRef.Kind != "")
	p := &Program{name: name, compositeType: spec.CompositeTypeRef.GroupVersionKind()}
	if spec.Environment != nil {
		p.stages = append(p.stages, envconfigs.Compile(c.At("environment"), spec.Environment))
	}
	switch mode := spec.EffectiveMode(); mode {
	case v1.CompositionModeResources:
		if len(spec.Resources) == 0 {
			c.At("resources").Failf("is required in Resources mode")
		}
		p.templateNames = patch.Names(spec.Resources)
		p.stages = append(p.stages, patch.CompileLegacy(c, spec.Environment, spec.PatchSets, spec.Resources))
	case v1.CompositionModePipeline:
		if spec.Environment != nil && len(spec.Environment.Patches) > 0 {
			p.stages = append(p.stages, patch.CompileLegacy(c, spec.Environment, nil, nil))
		}
		p.stages = append(p.stages, compilePipeline(c, spec.Pipeline)...)
	default:
		c.Unknown("mode", string(mode), string(v1.CompositionModeResources), string(v1.CompositionModePipeline))
	}
	if len(found.Problems) > 0 {
		return nil, &InvalidError{name, found.Problems}
	}
	p.reads, p.deferred = found.Reads, found.Deferred
	text, _ := json.Marshal(spec) // It was decoded from JSON.
	p.readsMirror = found.ReadsUnnamedFields || mentionsMirror.Match(text)
	p.source = sync.OnceValue(func() (source any) {
		_ = json.Unmarshal(text, &source)
		return source
	})
	return p, nil
}

// DeferredProblems returns an *InvalidError for the problems that fail only a render that reaches them, or nil.
// Crossplane accepts a Composition with such problems, so Compile does too.
func (p *Program) DeferredProblems() error {
	if len(p.deferred) == 0 {
		return nil
	}
	return &InvalidError{p.name, p.deferred}
}

// Reads lists the composite's paths that patches and selectors read. Templates are not analysed.
func (p *Program) Reads() []Read { return p.reads }

// ReadsMirror reports whether a render may read an Object's mirror: the copy of the live resource in its
// status.atProvider.manifest.
func (p *Program) ReadsMirror() bool { return p.readsMirror }

// mentionsMirror matches atProvider, unless a field other than manifest follows it. It also matches a
// patch or a template that takes a composed resource's whole status, which holds the mirror.
var mentionsMirror = regexp.MustCompile(`atProvider([^.]|\.manifest)|"fromFieldPath":"status"|(\)|\.resources\.\w+)(\.resource)?\.status[^.\w]`)

// legacy reports whether the Composition is in Resources mode.
func (p *Program) legacy() bool { return p.templateNames != nil }
