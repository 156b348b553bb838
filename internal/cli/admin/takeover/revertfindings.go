package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// crdOfCrossplane2 is one that only Crossplane 2 installs.
const crdOfCrossplane2 = "managedresourcedefinitions.apiextensions.crossplane.io"

// leftBehind says, by CRD, what becomes of the resources that only the hub acts on.
var leftBehind = []struct{ crd, message string }{
	{"environments.fleet.axle.dev", "its fence and its rollouts end, and its claims move to the latest revision of their Compositions"},
	{"sources.fleet.axle.dev", "nothing will apply its folder any more"},
	{"sealedsecrets.bitnami.com", "its Secret stays, but only a Sealed Secrets controller with the hub's keys can unseal it again"},
	{"retainedresources.fleet.axle.dev", "the resource stays, and nothing will take it back or delete it"},
}

func (r reverter) findings(ctx context.Context) ([]Finding, error) {
	all, err := r.checkInstallation(ctx)
	if err != nil {
		return nil, err
	}
	functions, err := r.instances(ctx, crdFunctions)
	if err != nil {
		return nil, err
	}
	bySpoke, err := r.deliveries(ctx)
	if err != nil {
		return nil, err
	}
	rules := []rule{
		{crdProviderConfigs, func(u *unstructured.Unstructured) (Severity, string) {
			return r.checkSpoke(ctx, u, len(bySpoke[u.GetName()]) > 0)
		}},
		{crdCompositions, func(u *unstructured.Unstructured) (Severity, string) {
			return checkCompositionForCrossplane(u, functions, r.crd(crdOfCrossplane2) != nil)
		}},
		{crdObjects, checkObjectForProvider},
	}
	for _, crd := range r.crds {
		if slices.Contains(crd.Spec.Names.Categories, xcrd.CategoryComposite) {
			authorsFleet, err := r.authorsFleet(ctx, crd.Name)
			if err != nil {
				return nil, err
			}
			rules = append(rules, rule{crd.Name, func(u *unstructured.Unstructured) (Severity, string) {
				return checkCompositeForCrossplane(u, authorsFleet)
			}})
		}
	}
	for _, kind := range leftBehind {
		rules = append(rules, rule{kind.crd, func(*unstructured.Unstructured) (Severity, string) { return Warning, kind.message }})
	}
	found, err := r.apply(ctx, rules)
	return append(all, found...), err
}

// authorsFleet reports whether spec.fleet is a field of the XRD's own.
func (r reverter) authorsFleet(ctx context.Context, name string) (bool, error) {
	xrds, err := r.instances(ctx, crdXRDs)
	return slices.ContainsFunc(xrds, func(u *unstructured.Unstructured) bool {
		var xrd xpv1.CompositeResourceDefinition
		return u.GetName() == name && decode(u, &xrd) == nil && xcrd.AuthorDefines(&xrd, "spec", "fleet")
	}), err
}

// checkInstallation looks for a hub that cannot be stopped from here, and for what is to take its place.
func (r reverter) checkInstallation(ctx context.Context) ([]Finding, error) {
	found := []Finding{}
	exists := func(matches func(*appsv1.Deployment) bool) bool {
		return slices.ContainsFunc(r.deployments, func(d appsv1.Deployment) bool { return matches(&d) })
	}
	var lease coordinationv1.Lease
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: r.options.HubNamespace, Name: keys.LeaseName}, &lease); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read the hub's Lease: %w", err)
	}
	if IsHeld(&lease, time.Now()) && !exists(IsHub) {
		found = append(found, Finding{Blocker, "Lease " + keys.LeaseName, "a hub runs that is not the chart's: stop it first"})
	}
	if !exists(IsCrossplane) {
		found = append(found, Finding{Warning, "Crossplane", "it is not installed: install its chart afterwards. It will make a new CA, so then " +
			"delete the Secrets NAME-tls-server and NAME-tls-client of each Provider and Function, and restart their pods"})
	}
	objects, err := r.instances(ctx, crdObjects)
	if err != nil {
		return nil, err
	}
	providers, err := r.instances(ctx, crdProviders)
	isReplaced := func(u *unstructured.Unstructured) bool {
		return isReplacedProvider(field.Text(u.Object, "spec", "package"))
	}
	if len(objects) > 0 && !slices.ContainsFunc(providers, isReplaced) {
		found = append(found, Finding{Blocker, "provider-kubernetes", "nothing would act on the Objects: apply its Provider first"})
	}
	return found, err
}

// clockSkew is how far the clock here may be ahead of the hub's.
const clockSkew = 45 * time.Second

// IsHeld reports whether a hub holds its Lease.
func IsHeld(lease *coordinationv1.Lease, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time) <= duration+clockSkew
}

func checkCompositionForCrossplane(u *unstructured.Unstructured, functions []*unstructured.Unstructured, isCrossplane2 bool) (Severity, string) {
	steps := field.List(u.Object, "spec", "pipeline")
	if len(steps) == 0 && isCrossplane2 {
		return Blocker, "Crossplane 2 has no Resources mode"
	}
	for _, step := range steps {
		name := field.Text(step, "functionRef", "name")
		if !slices.ContainsFunc(functions, func(f *unstructured.Unstructured) bool { return f.GetName() == name && has(f, "spec", "package") }) {
			return Blocker, "Crossplane has no built-in functions: apply a Function named " + name + " first"
		}
	}
	return "", ""
}

func checkCompositeForCrossplane(u *unstructured.Unstructured, authorsFleet bool) (Severity, string) {
	record, _ := xr.ReadRecord(u)
	switch first := u.GetAnnotations()[keys.AnnotationFirstUID]; {
	case !authorsFleet && has(u, "spec", "fleet", "spoke"):
		return Blocker, "it is placed on a spoke, and Crossplane has no placement"
	case !authorsFleet && has(u, "spec", "fleet", "values"):
		return Blocker, "it is rendered with its Environment's values, which Crossplane would not pass on"
	case record != nil && record.Undone != nil:
		return Blocker, "its claim's last change has been undone, and Crossplane would make it again"
	case first != "" && first != string(u.GetUID()):
		return Warning, "it has been restored, and Crossplane will render it with its new UID"
	}
	return "", ""
}

// hubOnlyFields are those of an Object's spec that provider-kubernetes does not have.
var hubOnlyFields = []string{"drift", "health", "secretValues", "updatePolicy"}

func checkObjectForProvider(u *unstructured.Unstructured) (Severity, string) {
	used := slices.DeleteFunc(slices.Clone(hubOnlyFields), func(name string) bool { return !has(u, "spec", name) })
	if usesFromObject(u) {
		used = append(used, "references[*].fromObject")
	}
	mirror := &unstructured.Unstructured{Object: field.Map(u.Object, "status", "atProvider", "manifest")}
	switch unknown := field.List(u.Object, "status", "unknownFields"); {
	case len(used) > 0:
		return Blocker, "provider-kubernetes does not have spec." + strings.Join(used, ", spec.")
	case mark.On(mirror, u.GetName()).Adopted && u.GetAnnotations()[keys.AnnotationOwn] != "true":
		return Warning, "it adopted its resource, which provider-kubernetes will delete with it unless it has deletionPolicy: Orphan"
	case len(targetsOf(u)) > 1:
		return Warning, "it has yet to remove its earlier resource, which will stay on the spoke"
	case len(unknown) > 0:
		return Warning, fmt.Sprint("provider-kubernetes 1.2 and later refuse its manifest's unknown fields ", unknown)
	}
	return "", ""
}
