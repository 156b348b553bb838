package validate

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// checkXRD checks an XRD and the CRDs that it stands for, and makes their kinds known.
func (c *checker) checkXRD(ctx context.Context, doc manifest.Document) {
	var xrd v1.CompositeResourceDefinition
	if !c.checkResource(ctx, doc) || !c.decode(doc, &xrd) {
		return
	}
	if doc.GroupVersionKind().Version != v1.GroupVersion.Version && xrd.Spec.Scope == "" {
		c.addf(Warning, doc, "apiVersion", "Crossplane 2 would make this composite namespaced; Axle makes it cluster-scoped")
	}
	composite, err := xcrd.ForComposite(&xrd)
	if err != nil {
		c.addFieldErrors(doc, xcrd.Validate(&xrd))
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
	if c.addFieldErrors(doc, errs); len(errs) > 0 {
		return
	}
	c.register(composite)
	c.xrds = append(c.xrds, &xrd)
	c.referenceableVersions[xrd.CompositeGVK().GroupKind()] = xrd.CompositeGVK().Version
	if claim != nil {
		c.register(claim)
	}
}

func (c *checker) checkCRD(ctx context.Context, doc manifest.Document) {
	var crd extv1.CustomResourceDefinition
	if c.Checked++; !c.decode(doc, &crd) {
		return
	}
	errs := validateCRD(ctx, &crd)
	if c.addFieldErrors(doc, errs); len(errs) == 0 {
		c.register(&crd)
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
