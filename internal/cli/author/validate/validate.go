package validate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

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
	// Values is JSON or YAML. If it is set, the paths must hold a chart.
	Values []byte
	// Namespace is the charts' namespace, and that of claims that name none.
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

// A checker compares documents, and what Compositions render, with their schemas.
type checker struct {
	log     *findingLog
	schemas *schemaSet
	// checked counts the documents that had a schema.
	checked int
	// xrds and compositions are the valid ones so far.
	xrds         offline.XRDs
	compositions []*compiledComposition
	// referenceableVersions holds the version that each composite kind's Compositions must name.
	referenceableVersions map[schema.GroupKind]string

	// A render reads these. namespace is that of claims that name none.
	namespace    string
	files        render.StaticResources
	environments fleetv1.Environments
}

// Paths checks files and folders against Kubernetes' and the hub's own kinds, and the XRDs and CRDs among them.
func Paths(ctx context.Context, options Options, paths ...string) (*Report, error) {
	if _, err := options.Capabilities.Helm(); err != nil {
		return nil, err
	}
	schemas, err := newSchemaSet()
	if err != nil {
		return nil, err
	}
	log := &findingLog{}
	files := &loader{options: options, log: log}
	docs, err := files.load(ctx, paths)
	if err != nil {
		return nil, err
	}
	if options.Values != nil && !files.hasChart {
		return nil, fmt.Errorf("values were given, but there is no chart in %s", strings.Join(paths, ", "))
	}
	log.redactValues = slices.ContainsFunc(docs, func(d manifest.Document) bool {
		text, _ := d.MarshalJSON() // it came from JSON
		return redact.MentionsSecret(text)
	})

	c := &checker{log: log, schemas: schemas, namespace: options.Namespace, referenceableVersions: map[schema.GroupKind]string{}}
	resources := c.checkDefinitions(ctx, docs)
	for _, doc := range resources {
		c.checkResource(ctx, doc)
		if doc.GroupVersionKind() == xpv1.GroupVersion.WithKind(xpv1.CompositionKind) {
			c.checkComposition(doc)
		}
	}
	unrendered := c.checkRenders(ctx, resources)
	return &Report{Findings: log.sorted(), Checked: c.checked, Unchecked: schemas.unchecked, Unrendered: unrendered}, ctx.Err()
}

// checkResource checks a document against its schema, and reports whether it passed.
func (c *checker) checkResource(ctx context.Context, doc manifest.Document) bool {
	gvk := doc.GroupVersionKind()
	s, err := c.schemas.schema(gvk)
	if err != nil {
		c.log.addf(Error, doc, "apiVersion", "%v", err)
		return false
	}
	if s == nil {
		for _, problem := range c.schemas.checkFields(doc.Unstructured) {
			c.log.addProblem(doc, problem)
		}
		if c.schemas.builtIns.of(gvk) != nil {
			c.checked++
			return !c.log.hasError(doc, "")
		}
		for kind := range c.schemas.crds {
			if kind != gvk.GroupKind() && editDistance(kind.String(), gvk.GroupKind().String()) == 1 && strings.TrimPrefix(kind.Kind, "X") != gvk.Kind {
				c.log.addf(Warning, doc, "kind", "nothing here defines %s, but there is %s", gvk.GroupKind(), kind)
			}
		}
		return false
	}
	c.checked++
	errs, unknown := s.check(ctx, doc.Unstructured)
	c.log.addFieldErrors(doc, errs)
	for _, path := range unknown {
		c.log.addf(Error, doc, path, "unknown field%s", suggestion(s.Structure, path))
	}
	for _, problem := range c.schemas.checkEmbedded(doc.Unstructured) {
		c.log.addProblem(doc, problem)
	}
	return len(errs) == 0
}
