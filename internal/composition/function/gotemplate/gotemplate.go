// Package gotemplate is the built-in function-go-templating. Start at run: it builds the data that the
// template and its helpers read (request.go), executes the template under the limits of package safetemplate, and
// applies each YAML document of the output to the state (documents.go).
package gotemplate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Function is function-go-templating.
var Function = step.Builtin{
	Name:        "function-go-templating",
	InputGroup:  "gotemplating.fn.crossplane.io",
	Description: "The sources `Inline` and `Environment`; sprig; the documents `Context`, `ExtraResources`, `ClaimConditions` and `CompositeConnectionDetails`",
	Compile:     compileInput,
}

const templateName = "manifests"

type input struct {
	step.InputHeader
	Source string `json:"source"`
	Inline struct {
		Template  string   `json:"template"`
		Templates []string `json:"templates"`
	} `json:"inline"`
	Environment struct {
		Key string `json:"key"`
	} `json:"environment"`
	Delims struct {
		Left  string `json:"left"`
		Right string `json:"right"`
	} `json:"delims"`
	Options    []string `json:"options"`
	FileSystem any      `json:"fileSystem"`
	// TTL has no effect: everything that a template reads is watched.
	TTL string `json:"ttl"`
}

// A templateSource gives the template for one render.
type templateSource func(*step.State) (*safetemplate.Template, error)

func compileInput(c step.Checker, raw []byte) step.Func {
	var in input
	var asData map[string]any
	if !c.Decode(raw, &in) || kjson.Unmarshal(raw, &asData) != nil {
		return nil
	}
	options := safetemplate.Options{Options: in.Options, YAML: true, Funcs: helpers, Accessors: accessors}
	if in.Delims.Left != "" && in.Delims.Right != "" {
		options.Left, options.Right = in.Delims.Left, in.Delims.Right
	}
	var load templateSource
	switch in.Source {
	case "Inline":
		load = inline(c.At("inline"), in, options)
	case "Environment":
		c.Require("environment.key", in.Environment.Key != "")
		c.ReadsUnnamedFields()
		load = fromEnvironment(in.Environment.Key, options)
	case "FileSystem":
		c.At("source").Failf("FileSystem is not supported: the built-in function has no files. Use Inline, or run your own image as a Function with another name")
	default:
		c.Unknown("source", in.Source, "Inline", "Environment")
	}
	return func(ctx context.Context, s *step.State) error {
		template, err := load(s)
		if err != nil {
			return redact.Summarize(err, "the environment's template is missing or does not parse")
		}
		return run(ctx, s, template, asData)
	}
}

func inline(c step.Checker, in input, options safetemplate.Options) templateSource {
	text, field := in.Inline.Template, "template"
	if text == "" && len(in.Inline.Templates) > 0 {
		text, field = strings.Join(in.Inline.Templates, "\n---\n"), "templates"
	}
	c.Require(field, text != "")
	template, err := safetemplate.Compile(templateName, text, options)
	if err != nil {
		c.At(field).Failf("%v", err)
	}
	return func(*step.State) (*safetemplate.Template, error) { return template, nil }
}

// fromEnvironment reads the template from the environment in each render. It caches the last one that it compiled.
func fromEnvironment(key string, options safetemplate.Options) templateSource {
	type compiled struct {
		text     string
		template *safetemplate.Template
	}
	var last atomic.Pointer[compiled]
	return func(s *step.State) (*safetemplate.Template, error) {
		text, ok := value.At[any](s.Context, step.EnvironmentKey, key).(string)
		if !ok {
			return nil, fmt.Errorf("the environment has no template under the key %q", key)
		}
		if c := last.Load(); c != nil && c.text == text {
			return c.template, nil
		}
		template, err := safetemplate.Compile(templateName, text, options)
		if err == nil {
			last.Store(&compiled{text, template})
		}
		return template, err
	}
}

func run(ctx context.Context, s *step.State, template *safetemplate.Template, input map[string]any) error {
	var docs []manifest.Document
	err := s.RunWithRequirements(ctx, func() (step.Requirements, error) {
		data := request(s, input)
		if template.Mutates() {
			data = value.CopyObject(data)
		}
		text, err := template.ExecuteWithin(ctx, &s.TemplateBudget, data)
		if err != nil {
			return nil, summarizeExecError(err)
		}
		if docs, err = manifest.ParseMappings("the template's output", text); err != nil {
			return nil, summarizeOutputError(err, "invalid YAML")
		}
		wanted, err := requirements(docs)
		return wanted, summarizeOutputError(err, "ExtraResources is not valid")
	})
	if err != nil {
		return err
	}
	for _, doc := range docs {
		if value.Size(doc.Object) > value.MaxBytes {
			return redact.Safe(doc.Errorf("", "%w", value.ErrTooLarge))
		}
		if doc.GetKind() == "" {
			return redact.Safe(doc.Errorf("", "a document has no kind"))
		}
		if err := applyDocument(s, doc); err != nil {
			return summarizeOutputError(doc.Errorf("", "%s: %w", doc.GetKind(), err), "the document is refused")
		}
	}
	for name, found := range extraResources(s) {
		value.Child(s.Context, extraResourcesKey)[name] = value.Copy(found)
	}
	return nil
}

// summarizeExecError adds what may be shown of a failed template in a render with secrets: the position,
// and the kind of failure.
func summarizeExecError(err error) error {
	if errors.Is(err, safetemplate.ErrTimeLimit) {
		return redact.Safe(err)
	}
	if failure, ok := errors.AsType[*safetemplate.ExecError](err); ok {
		return redact.Summarize(err, failure.Summary)
	}
	return redact.Summarize(err, "the template failed")
}

// summarizeOutputError adds what may be shown of an error in a template's output in a render with secrets: the
// line, and the kind of fault.
func summarizeOutputError(err error, fault string) error {
	if at, ok := errors.AsType[*manifest.Error](err); ok {
		fault = at.String() + ": " + fault
	}
	return redact.Summarize(err, fault)
}
