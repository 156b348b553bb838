package converge

import (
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
	mutatingPolicy   = admissionV1.WithKind("MutatingAdmissionPolicy")
)

// blame names what may have changed our fields on admission, which leaves no trace in managedFields.
// If nothing may have, names is empty, and the server itself has normalised them.
type blame struct{ names string }

// alteredOnAdmission reports whether the verdict's altered fields are drift.
func (p *pass) alteredOnAdmission() bool {
	return len(p.verdict.altered) > 0 && p.memory.blamed != nil && p.memory.blamed.names != ""
}

// blame looks for the cause of altered fields, once for each manifest. It is the applying engine's
// job, since that alone knows what its writes came back as.
func (p *pass) blame() error {
	if len(p.verdict.altered) == 0 || !p.verdict.current || p.memory.blamed != nil || p.readOnly() {
		return nil
	}
	names, err := p.mutators()
	if cluster.Denied(err) {
		names = []string{"a mutating webhook"}
	} else if err != nil {
		return failed("list", mutatingWebhooks.GroupResource(), err)
	}
	p.memory.blamed = &blame{some(names)}
	return nil
}

func (p *pass) mutators() ([]string, error) {
	client := p.engine.client
	var names []string
	_, err := client.Each(p.ctx, cluster.Scope{Resource: mutatingWebhooks}, func(configuration *unstructured.Unstructured) bool {
		for _, webhook := range field.List(configuration.Object, "webhooks") {
			if admits(field.List(webhook, "rules"), field.Map(webhook, "objectSelector"), p.ref, p.live) {
				names = append(names, "webhook "+field.Text(webhook, "name"))
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	policies, err := client.AnyVersion(p.ctx, mutatingPolicy)
	if err == nil {
		_, err = client.Each(p.ctx, cluster.Scope{Resource: policies.GroupVersionResource}, func(policy *unstructured.Unstructured) bool {
			match := field.Map(policy.Object, "spec", "matchConstraints")
			if admits(field.List(match, "resourceRules"), field.Map(match, "objectSelector"), p.ref, p.live) {
				names = append(names, "policy "+policy.GetName())
			}
			return true
		})
	}
	if errors.Is(err, cluster.ErrNoKind) || cluster.Denied(err) {
		err = nil
	}
	return names, err
}

// admits reports whether a webhook or a policy with these rules and this selector sees the resource.
func admits(rules []any, selector map[string]any, ref cluster.Ref, live *unstructured.Unstructured) bool {
	var objects metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(selector, &objects) == nil {
		if s, err := metav1.LabelSelectorAsSelector(&objects); err == nil && !s.Matches(labels.Set(live.GetLabels())) {
			return false
		}
	}
	has := func(list []any, name string) bool {
		return slices.ContainsFunc(list, func(item any) bool { return item == name || item == "*" || item == "*/*" })
	}
	return slices.ContainsFunc(rules, func(rule any) bool {
		return has(field.List(rule, "apiGroups"), ref.Kind.Group) && has(field.List(rule, "resources"), ref.Kind.Resource)
	})
}
