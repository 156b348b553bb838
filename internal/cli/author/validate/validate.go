// Package validate checks manifests offline, with the API server's own schema and CEL validation.
//
// Start at Paths. A loader reads the files, and a checker compares each document, and what Compositions
// render, with its schema from a schemaSet. Both add to one findingLog.
package validate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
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
func (r *Report) Count(severity Severity) (n int) {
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

// checkDefinitions checks the XRDs and CRDs among docs, and returns the other documents. Definitions go
// first, since the others are checked against them.
func (c *checker) checkDefinitions(ctx context.Context, docs []manifest.Document) (others []manifest.Document) {
	for _, doc := range docs {
		switch doc.GroupVersionKind().GroupKind() {
		case xpv1.GroupVersion.WithKind(xpv1.CompositeResourceDefinitionKind).GroupKind():
			c.checkXRD(ctx, doc)
		case extv1.Kind("CustomResourceDefinition"):
			c.checkCRD(ctx, doc)
		default:
			others = append(others, doc)
		}
	}
	return others
}

// checkXRD checks an XRD and the CRDs that it stands for, and makes their kinds known.
func (c *checker) checkXRD(ctx context.Context, doc manifest.Document) {
	var xrd xpv1.CompositeResourceDefinition
	if !c.checkResource(ctx, doc) || !c.log.decode(doc, &xrd) {
		return
	}
	if doc.GroupVersionKind().Version != xpv1.GroupVersion.Version && xrd.Spec.Scope == "" {
		c.log.addf(Warning, doc, "apiVersion", "Crossplane 2 would make this composite namespaced; Axle makes it cluster-scoped")
	}
	composite, err := xcrd.ForComposite(&xrd)
	if err != nil {
		c.log.addFieldErrors(doc, xcrd.Validate(&xrd))
		return
	}
	errs := validateCRD(ctx, composite)
	claim, _ := xcrd.ForClaim(&xrd) // it fails only when ForComposite does
	if claim != nil && len(errs) == 0 {
		errs = validateCRD(ctx, claim)
		for _, err := range errs {
			err.Field = strings.Replace(err.Field, "spec.names", "spec.claimNames", 1)
		}
	}
	if c.log.addFieldErrors(doc, errs); len(errs) > 0 {
		return
	}
	c.schemas.register(composite)
	c.xrds = append(c.xrds, xrd)
	c.referenceableVersions[xrd.CompositeGVK().GroupKind()] = xrd.CompositeGVK().Version
	if claim != nil {
		c.schemas.register(claim)
	}
}

func (c *checker) checkCRD(ctx context.Context, doc manifest.Document) {
	var crd extv1.CustomResourceDefinition
	if c.checked++; !c.log.decode(doc, &crd) {
		return
	}
	errs := validateCRD(ctx, &crd)
	if c.log.addFieldErrors(doc, errs); len(errs) == 0 {
		c.schemas.register(&crd)
	}
}

func validateCRD(ctx context.Context, crd *extv1.CustomResourceDefinition) field.ErrorList {
	crd = crd.DeepCopy()
	crd.Status = extv1.CustomResourceDefinitionStatus{}
	extv1.SetObjectDefaults_CustomResourceDefinition(crd)
	var internal apiextensions.CustomResourceDefinition
	if err := extv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal, nil); err != nil {
		return field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	// The API server moves what all versions share to the top. The file has it under each version.
	paths := strings.NewReplacer("spec.validation", "spec.versions[0].schema", "spec.additionalPrinterColumns", "spec.versions[0].additionalPrinterColumns")
	errs := crdvalidation.ValidateCustomResourceDefinition(ctx, &internal)
	for _, err := range errs {
		err.Field = paths.Replace(err.Field)
		if _, isText := err.BadValue.(string); !isText {
			err.BadValue = field.OmitValueType{}
		}
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return err.Field == "spec.version" && len(errs) > 1 })
}
