package validate

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/manifest"
)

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
