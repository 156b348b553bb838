// Package served finds the spec of an XRD that the API server serves. That is not the latest while an
// edit is refused or held back, and is then rebuilt from the composite's CRD. Start at Definition.
package served

import (
	"context"
	"encoding/json"
	"fmt"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// annotationSettings, on a composite's CRD, holds the parts of the XRD's spec that the CRD does not
// show, such as the default Composition. With it the CRD is a record of the last edit that was carried out.
const annotationSettings = keys.StatePrefix + "definition-settings"

// RecordSettings annotates a composite's CRD with what FromCRD needs of the XRD that it is made from.
func RecordSettings(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition) error {
	spec := xrd.Spec
	spec.Versions, spec.Conversion, spec.Metadata = nil, nil, nil
	text, err := json.Marshal(spec)
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, annotationSettings, string(text))
	return err
}

// Definition returns the XRD with the spec that is served. It makes no request if the XRD's status
// says that this is the latest, and takes the latest where the hub has made no CRD or it may not be read.
func Definition(ctx context.Context, live client.Reader, xrd *v1.CompositeResourceDefinition) (*v1.CompositeResourceDefinition, error) {
	if c := meta.FindStatusCondition(xrd.Status.Conditions, "Established"); c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == xrd.Generation {
		return xrd, nil
	}
	u, crd := &unstructured.Unstructured{}, &extv1.CustomResourceDefinition{} // The reader's scheme need not know CRDs.
	u.SetGroupVersionKind(extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	err := live.Get(ctx, client.ObjectKey{Name: xrd.Name}, u)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, crd)
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err), err == nil && crd.Annotations[annotationSettings] == "":
		return xrd, nil
	case err != nil:
		return nil, fmt.Errorf("read CRD %s: %w", xrd.Name, err)
	}
	return FromCRD(crd, xrd)
}

// FromCRD returns the XRD with the spec that its composite's CRD was made from.
func FromCRD(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition) (*v1.CompositeResourceDefinition, error) {
	made := xrd.DeepCopy()
	var settings v1.CompositeResourceDefinitionSpec
	if json.Unmarshal([]byte(crd.Annotations[annotationSettings]), &settings) == nil && settings.Group == xrd.Spec.Group {
		settings.Versions = made.Spec.Versions
		made.Spec = settings
	}
	made.Spec.Scope = v1.ScopeLegacyCluster
	if c := crd.Spec.Conversion; c != nil {
		made.Spec.Conversion = &extv1.CustomResourceConversion{Strategy: c.Strategy} // A new CA bundle must not restart the controllers.
	}
	if want, err := xcrd.ForComposite(made); err == nil && xcrd.SameJSON(want.Spec.Versions, xcrd.OwnVersions(crd)) {
		return made, nil
	}
	var err error
	if made.Spec.Versions, err = xcrd.VersionsOf(crd); err != nil {
		return nil, fmt.Errorf("read the schema that is served: %w", err)
	}
	return made, nil
}
