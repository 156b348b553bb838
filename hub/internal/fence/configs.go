package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

const defaultConfig = "default"

// Spoke checks that the subject may reach a spoke.
func (p *Pass) Spoke(ctx context.Context, name string) error {
	if !p.Fenced() {
		return nil
	}
	return p.useConfig(ctx, lineage.Ref{GroupVersionKind: spokeKind, Name: name})
}

func (p *Pass) useConfig(ctx context.Context, ref lineage.Ref) error {
	p.fence.waiting.Add(p.subject, ref.ID())
	config, err := p.get(ctx, ref)
	if err != nil {
		return err
	}
	if config == nil {
		return blocked.Waitingf("waiting for ProviderConfig %s of %s: its labels decide who may use it", ref.Name, ref.Group)
	}
	return p.judgeConfig(ref, config)
}

// judgeConfig is the rule for ProviderConfigs. An Environment's claims reach only its own spokes;
// of other providers' they may also use those that belong to no Environment.
func (p *Pass) judgeConfig(ref lineage.Ref, config metav1.Object) error {
	what := "spoke " + ref.Name
	if ref.Group != spokeKind.Group {
		what = fmt.Sprintf("ProviderConfig %s of %s", ref.Name, ref.Group)
	}
	m := p.selectors.Membership(fleetv1alpha1.SpokeMarksOf(config))
	switch own := p.Environment(); {
	case slices.Contains(m.Members, own):
		return nil
	case own != "" && (m.Record() == own || m.Free() && ref.Group == spokeKind.Group):
		return refuse("%s does not match spec.spokes of Environment %s, whose claims reach no other spokes", what, own)
	case !m.Free():
		return refuse("%s %s, and %s", what, m, p.claims())
	}
	for i := range p.environments {
		// One Environment's empty selector does not stop the others.
		if _, err := p.environments[i].SpokeSelector(); err != nil && (p.environment == nil || !errors.Is(err, fleetv1alpha1.ErrEmptySelector)) {
			return blocked.Waitingf("cannot tell whose %s is: %v", what, err)
		}
	}
	return nil
}

// usesConfig reports whether a provider would act on a resource.
func usesConfig(u *unstructured.Unstructured) bool {
	spec, _ := u.Object["spec"].(map[string]any)
	return spec["forProvider"] != nil || spec["providerConfigRef"] != nil
}

// useConfigsOf checks the ProviderConfig through which a provider would act on a resource.
func (p *Pass) useConfigsOf(ctx context.Context, u *unstructured.Unstructured) error {
	if !usesConfig(u) {
		return nil
	}
	kind, ok, err := p.configKindFor(u.GroupVersionKind().Group)
	if err != nil || !ok {
		return err
	}
	name, _, _ := unstructured.NestedString(u.Object, "spec", "providerConfigRef", "name")
	if err := p.useConfig(ctx, lineage.Ref{GroupVersionKind: kind, Name: cmp.Or(name, defaultConfig)}); err != nil {
		return err
	}
	// Older providers still read this field.
	if name, _, _ := unstructured.NestedString(u.Object, "spec", "providerRef", "name"); name != "" {
		return p.useConfig(ctx, lineage.Ref{GroupVersionKind: kind, Name: name})
	}
	return nil
}

// configKindFor finds a provider's ProviderConfig in a resource's group or the nearest above it:
// s3.aws.upbound.io uses that of aws.upbound.io.
func (p *Pass) configKindFor(group string) (kind schema.GroupVersionKind, ok bool, err error) {
	for ; group != ""; _, group, _ = strings.Cut(group, ".") {
		if slices.Contains(p.configGroups, group) {
			kind, err = configKindIn(p.fence.h.Client.RESTMapper(), group)
			return kind, true, err
		}
	}
	return kind, false, nil
}
