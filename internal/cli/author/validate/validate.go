// Package validate checks manifests offline, with the API server's own schema and CEL validation.
package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Severity says whether a finding fails the check.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Finding is one fault.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line,omitempty"`
	Resource string   `json:"resource,omitempty"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
}

func (f Finding) String() string {
	parts := []string{manifest.Position{File: f.File, Line: f.Line}.String(), string(f.Severity), f.Resource, f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

// A Report is the outcome of a check.
type Report struct {
	// Findings are in order of file and line.
	Findings []Finding `json:"findings"`
	Checked  int       `json:"checked"`
	// Unchecked counts, by kind, the resources for which there was no schema.
	Unchecked map[string]int `json:"unchecked,omitempty"`
	// Unrendered names the Compositions whose templates could not be run, so that their resources were not checked.
	Unrendered []string `json:"unrendered,omitempty"`
}

// Options are what each chart among the paths is built with.
type Options struct {
	// Values is JSON or YAML. With any, the paths must hold a chart.
	Values []byte
	// Namespace is also that of claims that name none.
	Namespace    string
	Capabilities capabilities.Capabilities
}

// Count returns the number of findings of a severity.
func (r *Report) Count(severity Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

type checker struct {
	Report
	options Options
	// hasChart is true once a chart has been found.
	hasChart bool
	builtIns builtInSchemas
	xrds     []*v1.CompositeResourceDefinition
	compositions []*compiledComposition

	crds    map[schema.GroupKind]*extv1.CustomResourceDefinition
	schemas map[schema.GroupVersionKind]*versionSchema
	// referenceableVersions holds the version that each composite kind's Compositions must name.
	referenceableVersions map[schema.GroupKind]string
	// redactValues is true if a document may define a Secret. Any value may then be meant for it.
	redactValues bool
}

// Paths checks files and folders against Kubernetes' and the hub's own kinds, and the XRDs and CRDs among them.
func Paths(ctx context.Context, options Options, paths ...string) (*Report, error) {
	if _, err := options.Capabilities.Helm(); err != nil {
		return nil, err
	}
	own, err := crds.All()
	if err != nil {
		return nil, err
	}
	c := &checker{
		Report:        Report{Findings: []Finding{}, Unchecked: map[string]int{}},
		options:       options,
		builtIns:      builtInSchemas{},
		crds:          map[schema.GroupKind]*extv1.CustomResourceDefinition{},
		schemas:       map[schema.GroupVersionKind]*versionSchema{},
		referenceableVersions: map[schema.GroupKind]string{},
	}
	for _, crd := range own {
		c.register(crd)
	}
	docs, err := c.load(ctx, paths)
	if err != nil {
		return nil, err
	}
	if options.Values != nil && !c.hasChart {
		return nil, fmt.Errorf("values were given, but there is no chart in %s", strings.Join(paths, ", "))
	}
	c.redactValues = slices.ContainsFunc(docs, func(d manifest.Document) bool {
		text, _ := d.MarshalJSON() // it came from JSON
		return redact.MentionsSecret(text)
	})
	var rest []manifest.Document
	for _, doc := range docs {
		switch doc.GroupVersionKind().GroupKind() {
		case v1.GroupVersion.WithKind(v1.CompositeResourceDefinitionKind).GroupKind():
			c.checkXRD(ctx, doc)
		case extv1.Kind("CustomResourceDefinition"):
			c.checkCRD(ctx, doc)
		default:
			rest = append(rest, doc)
		}
	}
	for _, doc := range rest {
		c.checkResource(ctx, doc)
		if doc.GroupVersionKind() == v1.GroupVersion.WithKind(v1.CompositionKind) {
			c.checkComposition(doc)
		}
	}
	c.rendered(ctx, rest)
	slices.SortFunc(c.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.String(), b.String()))
	})
	c.Findings = slices.Compact(c.Findings)
	return &c.Report, ctx.Err()
}

func (c *checker) register(crd *extv1.CustomResourceDefinition) {
	c.crds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
}

func (c *checker) addf(severity Severity, doc manifest.Document, path, format string, args ...any) {
	at := doc.PositionOf(path)
	c.Findings = append(c.Findings, Finding{severity, at.File, at.Line, strings.TrimSpace(doc.GetKind() + " " + doc.GetName()), path, fmt.Sprintf(format, args...)})
}

func (c *checker) addProblem(doc manifest.Document, m fieldProblem) {
	c.addf(m.severity, doc, m.path, "%s", m.message)
	c.Findings[len(c.Findings)-1].Field = m.shownPath
}

func (c *checker) addFieldErrors(doc manifest.Document, errs field.ErrorList) {
	for _, err := range errs {
		message := err.ErrorBody()
		if c.redactValues {
			message = redact.FieldFault(err)
		}
		c.addf(Error, doc, strings.TrimPrefix(err.Field, "<nil>"), "%s", message)
	}
}

func (c *checker) schema(gvk schema.GroupVersionKind) (s *versionSchema, err error) {
	if s = c.schemas[gvk]; s == nil && c.crds[gvk.GroupKind()] != nil {
		s, err = newSchema(c.crds[gvk.GroupKind()], gvk.Version)
		c.schemas[gvk] = s
	}
	return s, err
}

// checkResource checks a document against its schema, and reports whether it passed.
func (c *checker) checkResource(ctx context.Context, doc manifest.Document) bool {
	gvk := doc.GroupVersionKind()
	s, err := c.schema(gvk)
	if err != nil {
		c.addf(Error, doc, "apiVersion", "%v", err)
		return false
	}
	if s == nil {
		for _, m := range c.checkFields(doc.Unstructured) {
			c.addProblem(doc, m)
		}
		if c.builtIns.of(gvk) != nil {
			c.Checked++
			return !c.hasError(doc, "")
		}
		for kind := range c.crds {
			if kind != gvk.GroupKind() && editDistance(kind.String(), gvk.GroupKind().String()) == 1 && strings.TrimPrefix(kind.Kind, "X") != gvk.Kind {
				c.addf(Warning, doc, "kind", "nothing here defines %s, but there is %s", gvk.GroupKind(), kind)
			}
		}
		return false
	}
	c.Checked++
	errs, unknown := s.check(ctx, doc.Unstructured)
	c.addFieldErrors(doc, errs)
	for _, path := range unknown {
		c.addf(Error, doc, path, "unknown field%s", suggestion(s.structure, path))
	}
	for _, m := range c.checkEmbedded(doc.Unstructured) {
		c.addProblem(doc, m)
	}
	return len(errs) == 0
}

// decode fills a typed object. It reports a failure only if the schema has not said why already.
func (c *checker) decode(doc manifest.Document, into any) bool {
	err := doc.Decode(into)
	if err != nil && !c.hasError(doc, "") {
		c.addf(Error, doc, "", "%v", errors.Unwrap(err))
	}
	return err == nil
}

// hasError reports whether there is an error at or under a field of the document.
func (c *checker) hasError(doc manifest.Document, path string) bool {
	return slices.ContainsFunc(c.Findings, func(f Finding) bool {
		return f.Severity == Error && f.File == doc.File && f.Resource == doc.GetKind()+" "+doc.GetName() && strings.HasPrefix(f.Field, path)
	})
}

func (c *checker) checkComposition(doc manifest.Document) {
	var composition v1.Composition
	if !c.decode(doc, &composition) {
		return
	}
	c.checkTemplates(doc)
	compiled, err := render.Compile(composition.Name, &composition.Spec)
	if err == nil {
		err = compiled.Latent()
	}
	if invalid, ok := errors.AsType[*render.InvalidError](err); ok {
		for _, p := range invalid.Problems {
			if !c.hasError(doc, p.Field) {
				c.addf(Error, doc, p.Field, "%s", strings.TrimSuffix(p.Message+" (in "+p.Within+")", " (in )"))
			}
		}
		return
	}
	c.compositions = append(c.compositions, &compiledComposition{Program: compiled, Composition: composition, doc: doc, hasErrors: err != nil || c.hasError(doc, ""), reported: map[string]bool{}})
	gvk := composition.Spec.CompositeTypeRef.GroupVersionKind()
	version, defined := c.referenceableVersions[gvk.GroupKind()]
	switch {
	case !defined && c.crds[gvk.GroupKind()] != nil:
		c.addf(Error, doc, "spec.compositeTypeRef.kind", "%s is not a composite; a Composition names its XRD's names.kind", gvk.Kind)
	case defined:
		if version != gvk.Version {
			c.addf(Warning, doc, "spec.compositeTypeRef.apiVersion", "the XRD's referenceable version is %s", version)
			gvk.Version = version
		}
		s, _ := c.schema(gvk) // a schema that cannot be read is reported on its XRD
		for _, read := range compiled.Reads() {
			if s != nil && !hasPath(s.structure, read.Path) {
				c.addf(Warning, doc, read.Field, "%s is not in the XRD%s", read.Path, suggestion(s.structure, read.Path))
			}
		}
	}
}
