package converge

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
)

var (
	admissionV1      = schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	mutatingWebhooks = admissionV1.WithResource("mutatingwebhookconfigurations")
	mutatingPolicies = admissionV1.WithResource("mutatingadmissionpolicies")
	mutatingPolicy   = admissionV1.WithKind("MutatingAdmissionPolicy")
)

// findMutators names the mutating webhooks and policies that see a resource. A change on admission leaves
// no trace in managedFields, so they are all that can be named as its cause.
func findMutators(ctx context.Context, client *cluster.Client, o observation) (names []string, err error) {
	_, err = client.Each(ctx, cluster.Scope{Resource: mutatingWebhooks}, func(configuration *unstructured.Unstructured) bool {
		for _, webhook := range field.List(configuration.Object, "webhooks") {
			if admissionMatches(field.List(webhook, "rules"), field.Map(webhook, "objectSelector"), o) {
				names = append(names, "webhook "+field.Text(webhook, "name"))
			}
		}
		return true
	})
	if cluster.Denied(err) {
		return []string{"a mutating webhook"}, nil
	} else if err != nil {
		return nil, failed("list", mutatingWebhooks.GroupResource(), err)
	}
	policies, err := client.AnyVersion(ctx, mutatingPolicy)
	if err == nil {
		_, err = client.Each(ctx, cluster.Scope{Resource: policies.GroupVersionResource}, func(policy *unstructured.Unstructured) bool {
			match := field.Map(policy.Object, "spec", "matchConstraints")
			if admissionMatches(field.List(match, "resourceRules"), field.Map(match, "objectSelector"), o) {
				names = append(names, "policy "+policy.GetName())
			}
			return true
		})
	}
	if errors.Is(err, cluster.ErrNoKind) || cluster.Denied(err) {
		return names, nil
	}
	return names, failed("list", mutatingPolicies.GroupResource(), err)
}

// admissionMatches reports whether a webhook or a policy with these rules and this selector sees the resource.
func admissionMatches(rules []any, selector map[string]any, o observation) bool {
	var objects metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(selector, &objects) == nil {
		if s, err := metav1.LabelSelectorAsSelector(&objects); err == nil && !s.Matches(labels.Set(o.live.GetLabels())) {
			return false
		}
	}
	has := func(list []any, name string) bool {
		return slices.ContainsFunc(list, func(item any) bool { return item == name || item == "*" || item == "*/*" })
	}
	return slices.ContainsFunc(rules, func(rule any) bool {
		return has(field.List(rule, "apiGroups"), o.ref.Kind.Group) && has(field.List(rule, "resources"), o.ref.Kind.Resource)
	})
}
