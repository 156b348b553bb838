package fence

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/hub/internal/lineage"
)

const (
	configKind    = "ProviderConfig"
	defaultConfig = "default"
)

var spokeKind = schema.GroupVersionKind{Group: "kubernetes.crossplane.io", Version: "v1alpha1", Kind: configKind}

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
		return wait("waiting for ProviderConfig %s of %s: its labels decide who may use it", ref.Name, ref.Group)
	}
	return p.judgeConfig(ref, config.GetLabels())
}

// judgeConfig is the rule for ProviderConfigs. An Environment's claims reach only its own spokes;
// of other providers' they may also use those that belong to no Environment.
func (p *Pass) judgeConfig(ref lineage.Ref, labels map[string]string) error {
	what := "spoke " + ref.Name
	if ref.Group != spokeKind.Group {
		what = fmt.Sprintf("ProviderConfig %s of %s", ref.Name, ref.Group)
	}
	owners := p.environments.ForSpoke(labels)
	if len(owners) > 0 {
		return p.foreign(what, owners)
	}
	if p.environment != nil && ref.Group == spokeKind.Group {
		return refuse("%s does not match spec.spokes of Environment %s, whose claims reach no other spokes", what, p.environment.Name)
	}
	for i := range p.environments {
		if _, err := p.environments[i].SpokeSelector(); err != nil {
			return wait("cannot tell whose %s is: %v", what, err)
		}
	}
	return nil
}

// useConfigsOf checks the ProviderConfig through which a provider would act on a resource.
func (p *Pass) useConfigsOf(ctx context.Context, u *unstructured.Unstructured) error {
	spec, _ := u.Object["spec"].(map[string]any)
	if spec["forProvider"] == nil && spec["providerConfigRef"] == nil {
		return nil
	}
	kind, ok, err := p.configKindFor(u.GroupVersionKind().Group)
	if err != nil || !ok {
		return err
	}
	name, _, _ := unstructured.NestedString(spec, "providerConfigRef", "name")
	if err := p.useConfig(ctx, lineage.Ref{GroupVersionKind: kind, Name: cmp.Or(name, defaultConfig)}); err != nil {
		return err
	}
	// Older providers still read this field.
	if name, _, _ := unstructured.NestedString(spec, "providerRef", "name"); name != "" {
		return p.useConfig(ctx, lineage.Ref{GroupVersionKind: kind, Name: name})
	}
	return nil
}

// configKindFor finds a provider's ProviderConfig in a resource's group or the nearest above it:
// s3.aws.upbound.io uses that of aws.upbound.io.
func (p *Pass) configKindFor(group string) (kind schema.GroupVersionKind, ok bool, err error) {
	for ; group != ""; _, group, _ = strings.Cut(group, ".") {
		if slices.Contains(p.configGroups, group) {
			kind, err = p.configKindIn(group)
			return kind, true, err
		}
	}
	return kind, false, nil
}

func (p *Pass) configKindIn(group string) (schema.GroupVersionKind, error) {
	if group == spokeKind.Group {
		return spokeKind, nil
	}
	mapping, err := p.fence.h.Manager.GetRESTMapper().RESTMapping(schema.GroupKind{Group: group, Kind: configKind})
	if err != nil {
		return schema.GroupVersionKind{}, fmt.Errorf("find the ProviderConfigs of %s: %w", group, err)
	}
	return mapping.GroupVersionKind, nil
}
