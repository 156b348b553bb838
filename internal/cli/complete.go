package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// completionTimeout keeps a hub that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

// A completer lists the values that an argument can take.
type completer func(context.Context, *hubView) ([]string, error)

var (
	namespaceNames   = orOfClaims(namesOfKind(corev1.SchemeGroupVersion.WithKind("Namespace")), func(c lookup.Claim) []string { return []string{c.GetNamespace()} })
	environmentNames = orOfClaims(namesOfKind(fleetv1.GroupVersion.WithKind("Environment")), func(c lookup.Claim) []string { return []string{c.ReportedEnvironment()} })
	spokeNames       = orOfClaims(namesOfKind(spokev1.GroupVersion.WithKind("ProviderConfig")), reportedSpokes)
	compositionNames = namesOfKind(xpv1.GroupVersion.WithKind("Composition"))
	retainedNames    = namesOfKind(lookup.RetainedKind)
)

func namesOfKind(kind schema.GroupVersionKind) completer {
	return func(ctx context.Context, v *hubView) (names []string, err error) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		err = v.hub.List(ctx, list)
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
		return names, err
	}
}

// orOfClaims offers a person who may not list a kind the names that their own claims have of it.
func orOfClaims(all completer, of func(lookup.Claim) []string) completer {
	return func(ctx context.Context, v *hubView) ([]string, error) {
		names, err := all(ctx, v)
		if !apierrors.IsForbidden(err) {
			return names, err
		}
		claims, err := v.hub.VisibleClaims(ctx, v.namespace)
		found := sets.New[string]()
		for _, claim := range claims {
			found.Insert(of(claim)...)
		}
		return sets.List(found.Delete("")), err
	}
}

func reportedSpokes(claim lookup.Claim) (names []string) {
	if report := claim.Report(); report != nil {
		for _, resource := range report.Resources {
			names = append(names, resource.Spoke)
		}
	}
	return names
}

func claimNames(ctx context.Context, v *hubView) (names []string, err error) {
	claims, err := v.hub.VisibleClaims(ctx, v.claimNamespace())
	kinds := map[string]int{}
	for _, claim := range claims {
		kinds[claim.GetName()]++
	}
	for _, claim := range claims {
		if kinds[claim.GetName()] > 1 {
			names = append(names, claim.Ref())
		} else {
			names = append(names, claim.GetName())
		}
	}
	return names, err
}

// heldNames lists the claims of the namespace, and the composites without one, that hold an empty render.
func heldNames(ctx context.Context, v *hubView) (names []string, err error) {
	claims, err := v.hub.VisibleClaims(ctx, v.claimNamespace())
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		if xr.HoldsEmptyRender(claim.Unstructured) {
			names = append(names, claim.Ref())
		}
	}
	composites, err := v.hub.UnclaimedComposites(ctx)
	for _, composite := range composites {
		if xr.HoldsEmptyRender(composite) {
			names = append(names, lookup.Argument(composite))
		}
	}
	return names, err
}

// completeArgs takes a completer for each position.
func (v *hubView) completeArgs(positions ...completer) *hubView {
	v.cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(positions) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return v.complete(cmd.Context(), positions[len(args)])
	}
	return v
}

func (v *hubView) completeFlag(name string, list completer) *hubView {
	cobra.CheckErr(v.cmd.RegisterFlagCompletionFunc(name, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return v.complete(cmd.Context(), list)
	}))
	return v
}

func (v *hubView) complete(ctx context.Context, list completer) ([]string, cobra.ShellCompDirective) {
	// Discovery takes no context, so the deadline is kept from outside.
	found := make(chan []string, 1)
	go func() {
		var names []string
		if v.connect() == nil {
			names, _ = list(ctx, v) // A shell has nowhere to show an error.
		}
		found <- names
	}()
	select {
	case names := <-found:
		return names, cobra.ShellCompDirectiveNoFileComp
	case <-time.After(completionTimeout):
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}
