package command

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
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

// completionTimeout keeps a hub that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

// A Completer lists the values that an argument can take.
type Completer func(context.Context, *Session) ([]string, error)

// Completers for the names of resources on the hub.
var (
	NamespaceNames   = withClaimFallback(namesOfKind(corev1.SchemeGroupVersion.WithKind("Namespace")), func(c hubclient.Claim) []string { return []string{c.GetNamespace()} })
	EnvironmentNames = withClaimFallback(namesOfKind(fleetv1.GroupVersion.WithKind("Environment")), func(c hubclient.Claim) []string { return []string{c.ReportedEnvironment()} })
	SpokeNames       = withClaimFallback(namesOfKind(spokev1.GroupVersion.WithKind("ProviderConfig")), reportedSpokes)
	CompositionNames = namesOfKind(xpv1.GroupVersion.WithKind("Composition"))
	RetainedNames    = namesOfKind(fleetv1.GroupVersion.WithKind("RetainedResource"))
)

func namesOfKind(kind schema.GroupVersionKind) Completer {
	return func(ctx context.Context, s *Session) (names []string, err error) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		err = s.Hub.List(ctx, list)
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
		return names, err
	}
}

// withClaimFallback serves a user who may not list a kind: it offers the names that their claims mention.
func withClaimFallback(all Completer, of func(hubclient.Claim) []string) Completer {
	return func(ctx context.Context, s *Session) ([]string, error) {
		names, err := all(ctx, s)
		if !apierrors.IsForbidden(err) {
			return names, err
		}
		claims, err := s.Hub.VisibleClaims(ctx, s.Namespace)
		found := sets.New[string]()
		for _, claim := range claims {
			found.Insert(of(claim)...)
		}
		return sets.List(found.Delete("")), err
	}
}

func reportedSpokes(claim hubclient.Claim) (names []string) {
	if report := claim.Report(); report != nil {
		for _, resource := range report.Resources {
			names = append(names, resource.Spoke)
		}
	}
	return names
}

func claimNames(ctx context.Context, s *Session) (names []string, err error) {
	claims, err := s.Hub.VisibleClaims(ctx, s.ClaimNamespace())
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

// CompleteArgs completes the command's arguments, with one Completer for each position.
func (s *Session) CompleteArgs(positions ...Completer) {
	s.cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(positions) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return s.complete(cmd.Context(), positions[len(args)])
	}
}

// CompleteFlag completes the value of a flag.
func (s *Session) CompleteFlag(name string, list Completer) {
	cobra.CheckErr(s.cmd.RegisterFlagCompletionFunc(name, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return s.complete(cmd.Context(), list)
	}))
}

func (s *Session) complete(ctx context.Context, list Completer) ([]string, cobra.ShellCompDirective) {
	// Discovery takes no context, so the deadline needs a goroutine and a timer.
	found := make(chan []string, 1)
	go func() {
		var names []string
		if s.connect() == nil {
			names, _ = list(ctx, s) // A shell has nowhere to show an error.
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
