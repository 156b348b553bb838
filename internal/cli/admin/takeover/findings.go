package takeover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// replacedGroups are those whose controllers stop with Crossplane and provider-kubernetes.
var replacedGroups = []string{
	"apiextensions.crossplane.io", "pkg.crossplane.io", "ops.crossplane.io", "protection.crossplane.io",
	"kubernetes.crossplane.io", "kubernetes.m.crossplane.io",
}

// internalKinds only serve Crossplane itself, and can be left behind.
var internalKinds = []string{"Lock", "ProviderConfigUsage", "ManagedResourceDefinition", "ManagedResourceActivationPolicy"}

var supportedIdentities = []string{
	"AWSWebIdentityCredentials", "GoogleApplicationCredentials", "AzureServicePrincipalCredentials", "AzureWorkloadIdentityCredentials",
}

func (c *cluster) findings(ctx context.Context) ([]Finding, error) {
	all := []Finding{}
	for _, crd := range c.crds {
		found, err := c.checkCRD(ctx, &crd)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	found, err := c.apply(ctx, []rule{
		{crdXRDs, c.checkXRD}, {crdCompositions, checkComposition}, {crdProviderConfigs, checkProviderConfig},
		{crdUsages, checkUsage}, {crdProviderRevisions, checkProviderRevision},
	})
	return append(all, found...), err
}

// A rule checks each resource of a CRD.
type rule struct {
	crd string
	// check returns what is wrong with one resource, or no message.
	check func(*unstructured.Unstructured) (Severity, string)
}

func (c *cluster) apply(ctx context.Context, rules []rule) (all []Finding, _ error) {
	for _, rule := range rules {
		resources, err := c.instances(ctx, rule.crd)
		if err != nil {
			return nil, err
		}
		for _, u := range resources {
			if severity, message := rule.check(u); message != "" {
				all = append(all, Finding{severity, hubclient.Title(u), message})
			}
		}
	}
	return all, nil
}

func (c *cluster) checkCRD(ctx context.Context, crd *extv1.CustomResourceDefinition) (found []Finding, _ error) {
	if own := c.hubCRDs[crd.Name]; own != nil {
		for _, stored := range crd.Status.StoredVersions {
			if !slices.ContainsFunc(own.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Name == stored }) {
				found = append(found, Finding{Blocker, "CRD " + crd.Name, fmt.Sprintf(
					"some are stored as %s, which Axle does not serve: migrate them, and remove it from status.storedVersions", stored)})
			}
		}
		return found, nil
	}
	if !slices.Contains(replacedGroups, crd.Spec.Group) || slices.Contains(internalKinds, crd.Spec.Names.Kind) {
		return nil, nil
	}
	resources, err := c.instances(ctx, crd.Name)
	for _, u := range resources {
		found = append(found, Finding{Blocker, hubclient.Title(u), fmt.Sprintf("Axle does not support %s, so nothing would act on it", crd.Name)})
	}
	return found, err
}

func (c *cluster) checkXRD(u *unstructured.Unstructured) (Severity, string) {
	var xrd xpv1.CompositeResourceDefinition
	if err := decode(u, &xrd); err != nil {
		return Blocker, err.Error()
	}
	if err := cmp.Or[error](xcrd.CheckScope(&xrd, c.crd(xrd.Name)), xcrd.Validate(&xrd).ToAggregate()); err != nil {
		return Blocker, err.Error() + "; its composites and their resources would stay, and nothing would act on them"
	}
	return "", ""
}

// checkComposition only warns: each composite that uses it is checked too.
func checkComposition(u *unstructured.Unstructured) (Severity, string) {
	if _, err := compile(u); err != nil {
		return Warning, err.Error()
	}
	return "", ""
}

// compile takes a Composition or a revision of one.
func compile(u *unstructured.Unstructured) (*render.Program, error) {
	var composition xpv1.Composition
	if err := decode(u, &composition); err != nil {
		return nil, err
	}
	return render.Compile(composition.Name, &composition.Spec)
}

func checkProviderConfig(u *unstructured.Unstructured) (Severity, string) {
	if identity := field.Text(u.Object, "spec", "identity", "type"); identity != "" && !slices.Contains(supportedIdentities, identity) {
		return Blocker, "Axle does not support the identity type " + identity
	}
	for _, source := range []string{field.Text(u.Object, "spec", "credentials", "source"), field.Text(u.Object, "spec", "identity", "source")} {
		switch source {
		case "InjectedIdentity":
			return Warning, "it uses provider-kubernetes's own identity: give the hub's ServiceAccount the same rights"
		case "Filesystem", "Environment":
			return Warning, "its credentials come from provider-kubernetes's " + source + ": give them to the hub, and allow it to read them"
		}
	}
	return "", ""
}

func checkUsage(*unstructured.Unstructured) (Severity, string) {
	return Warning, "nothing protects its resource from the takeover until the hub has started and made its admission policies"
}

func checkProviderRevision(u *unstructured.Unstructured) (Severity, string) {
	if field.Text(u.Object, "spec", "desiredState") == "Active" && has(u, "status", "permissionRequests") && !isReplacedProvider(field.Text(u.Object, "spec", "image")) {
		return Warning, "Axle does not grant its permissionRequests: bind a role with them to its ServiceAccount first"
	}
	return "", ""
}
