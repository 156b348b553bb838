package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/lookup"
)

// completionTimeout keeps a hub that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

// A completer lists the values that an argument can take.
type completer func(context.Context, *hubView) ([]string, error)

var (
	namespaceNames   = namesOfKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	environmentNames = namesOfKind(fleetv1.GroupVersion.WithKind("Environment"))
	spokeNames       = namesOfKind(spokev1.GroupVersion.WithKind("ProviderConfig"))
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

func claimNames(ctx context.Context, v *hubView) (names []string, err error) {
	namespace, err := v.claimNamespace()
	if err != nil {
		return nil, err
	}
	claims, err := v.hub.Claims(ctx, namespace)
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
	namespace, err := v.claimNamespace()
	if err != nil {
		return nil, err
	}
	claims, err := v.hub.Claims(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		if lookup.Held(claim.Unstructured) {
			names = append(names, claim.Ref())
		}
	}
	composites, err := v.hub.Unclaimed(ctx)
	for _, composite := range composites {
		if lookup.Held(composite) {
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
