package packages

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/workload"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// reservedGroups, and the groups below them, belong to Kubernetes or the hub. A provider gets every
// right on the kinds that it defines, so it may define none of these.
var reservedGroups = []string{
	"k8s.io", "kubernetes.io", "axle.dev", "bitnami.com",
	"pkg.crossplane.io", "apiextensions.crossplane.io", "kubernetes.crossplane.io",
}

func isWebhook(ref pkgv1.ObjectReference) bool {
	return xpkg.KindOf(ref) == xpkg.ValidatingWebhook || xpkg.KindOf(ref) == xpkg.MutatingWebhook
}

// installedAs renames a webhook configuration, to which every provider's generator gives the same name.
func (p *pass) installedAs(ref pkgv1.ObjectReference) pkgv1.ObjectReference {
	if isWebhook(ref) {
		ref.Name = "crossplane-provider-" + p.Name
	}
	return ref
}

// shape returns a package's object as it is installed.
func (p *pass) shape(o xpkg.Object, at *site) (*unstructured.Unstructured, error) {
	u, err := o.Decode()
	if err != nil {
		return nil, err
	}
	labels, annotations := map[string]string{}, u.GetAnnotations()
	maps.Copy(labels, u.GetLabels())
	maps.Copy(labels, p.pkg.GetSpec().CommonLabels)
	maps.DeleteFunc(annotations, func(name, _ string) bool { return keys.IsState(name) })
	delete(u.Object, "metadata")
	delete(u.Object, "status")
	u.SetName(p.installedAs(o.ObjectReference).Name)
	u.SetLabels(labels)
	u.SetAnnotations(annotations)
	setAnnotation(u, annotationPackage, p.String())

	if isWebhook(o.ObjectReference) {
		webhooks, _ := u.Object["webhooks"].([]any)
		for _, item := range webhooks {
			if webhook, ok := item.(map[string]any); ok {
				webhook["clientConfig"] = at.clientConfig(webhook)
			}
		}
	}
	if xpkg.KindOf(o.ObjectReference) == xpkg.CRD && hasConversionWebhook(u) {
		webhook, _, _ := unstructured.NestedMap(u.Object, "spec", "conversion", "webhook")
		err = unstructured.SetNestedMap(u.Object, at.clientConfig(webhook), "spec", "conversion", "webhook", "clientConfig")
	}
	return u, err
}

func hasConversionWebhook(crd *unstructured.Unstructured) bool {
	strategy, _, _ := unstructured.NestedString(crd.Object, "spec", "conversion", "strategy")
	return strategy == string(extv1.WebhookConverter)
}

// clientConfig points a webhook at the package's Service. Only the path is the package's choice.
func (s *site) clientConfig(webhook map[string]any) map[string]any {
	service := map[string]any{"namespace": s.Namespace, "name": s.ServiceName(), "port": int64(workload.Port)}
	if path, found, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path"); found {
		service["path"] = path
	}
	return map[string]any{"service": service, "caBundle": base64.StdEncoding.EncodeToString(s.authority)}
}

// vet finds the faults that the API server would let through. live is empty if there is no such object yet.
func (p *pass) vet(ctx context.Context, desired, live *unstructured.Unstructured) error {
	switch desired.GroupVersionKind().GroupKind() {
	case xpkg.CRD:
		categories, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "names", "categories")
		if slices.Contains(categories, xcrd.CategoryComposite) || slices.Contains(categories, xcrd.CategoryClaim) {
			return errors.New("an XRD already defines it")
		}
		return checkGroup(desired.GetName())
	case xpkg.Composition:
		var composition xv1.Composition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, &composition); err != nil {
			return err
		}
		_, err := render.Compile(composition.Name, &composition.Spec)
		return err
	case xpkg.XRD:
		var xrd xv1.CompositeResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, &xrd); err != nil {
			return err
		}
		return p.vetDefinition(ctx, &xrd)
	}
	return nil
}

func checkGroup(crd string) error {
	for _, group := range reservedGroups {
		if strings.HasSuffix(crd, "."+group) {
			return fmt.Errorf("a package cannot define kinds of %s", group)
		}
	}
	return nil
}

// vetDefinition has the API server judge the CRDs that an XRD would lead to.
func (p *pass) vetDefinition(ctx context.Context, xrd *xv1.CompositeResourceDefinition) error {
	if err := xcrd.Validate(xrd).ToAggregate(); err != nil {
		return err
	}
	for _, derive := range []func(*xv1.CompositeResourceDefinition) (*extv1.CustomResourceDefinition, error){xcrd.ForComposite, xcrd.ForClaim} {
		crd, err := derive(xrd)
		if err != nil || crd == nil {
			return err
		}
		if err := checkGroup(crd.Name); err != nil {
			return err
		}
		live := metadataOf(crdRef(crd.Name))
		if err = p.live.Get(ctx, client.ObjectKeyFromObject(crd), live); err == nil {
			crd.ResourceVersion = live.ResourceVersion
			err = p.client.Update(ctx, crd, client.DryRunAll)
		} else if client.IgnoreNotFound(err) == nil {
			err = p.client.Create(ctx, crd, client.DryRunAll)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func crdRef(name string) pkgv1.ObjectReference {
	return pkgv1.ObjectReference{APIVersion: extv1.SchemeGroupVersion.String(), Kind: xpkg.CRD.Kind, Name: name}
}
