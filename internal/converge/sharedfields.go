package converge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// This file is about the others that change a manifest's fields in the normal course: controllers and
// autoscalers, which cause no drift, and admission, which does.

var serviceAccountKind = schema.GroupKind{Kind: "ServiceAccount"}

const (
	// pullSecrets is a list that can only be written whole, and that registries' controllers add to.
	pullSecrets = "imagePullSecrets"
	// placeholderBundle is a line break in base64, which old versions of Kubernetes took for an empty caBundle.
	placeholderBundle = "Cg=="
)

// DropPlaceholders removes from a manifest the values that only stand for what a controller will write:
// an empty caBundle, and the rules of an aggregated ClusterRole.
func DropPlaceholders(manifest map[string]any) {
	var configs []map[string]any
	switch kind := (&unstructured.Unstructured{Object: manifest}).GroupVersionKind().GroupKind(); {
	case kind == roleKind && manifest["aggregationRule"] != nil:
		delete(manifest, "rules")
	case kind == deletion.CRDKind:
		configs = append(configs, field.Map(manifest, "spec", "conversion", "webhook", "clientConfig"))
	case kind.Group == "apiregistration.k8s.io":
		configs = append(configs, field.Map(manifest, "spec"))
	case kind.Group == admissionV1.Group:
		for _, webhook := range field.List(manifest, "webhooks") {
			configs = append(configs, field.Map(webhook, "clientConfig"))
		}
	}
	for _, config := range configs {
		if bundle := config["caBundle"]; bundle == nil || bundle == "" || bundle == placeholderBundle {
			delete(config, "caBundle")
		}
	}
}

func isController(m compare.Manager) bool {
	return m.IsController() && !strings.HasPrefix(m.Name, mark.Prefix)
}

// respelledByOperator reports whether to accept a quantity or a duration in another spelling than the
// manifest's. An operator that decodes its custom resource and writes it back changes the spelling.
func respelledByOperator(s *spec, d compare.Difference) bool {
	return s.target.mayBeCustom() && isController(*d.By) && !slices.Contains(d.Path, "metadata") && !s.ignore.Cover(d.Path)
}

// sharesPullSecrets reports whether controllers may add to the manifest's imagePullSecrets.
func sharesPullSecrets(s *spec) bool {
	path := field.Path{pullSecrets}
	return s.target.is(serviceAccountKind) && !s.secret.Touch(path) && !s.ignore.Touch(path)
}

// onlyGainedPullSecrets reports whether a difference is only that a controller has added to imagePullSecrets.
func onlyGainedPullSecrets(s *spec, d compare.Difference, live *unstructured.Unstructured) bool {
	return sharesPullSecrets(s) && d.Path[0] == pullSecrets && d.By != nil && isController(*d.By) &&
		!slices.ContainsFunc(field.List(s.manifest, pullSecrets), func(entry any) bool { return !hasEntry(field.List(live.Object, pullSecrets), entry) })
}

// pullSecretsFor returns the imagePullSecrets to apply in place of the manifest's, or nil, and the record
// of the manifest's own for the mark. Only that record tells an entry that a manifest has dropped from one
// that a controller has added.
func pullSecretsFor(s *spec, live *unstructured.Unstructured) (list []any, record string) {
	if !sharesPullSecrets(s) {
		return nil, ""
	}
	id := func(entry any) string { return mark.Hash(encode(entry))[:8] }
	want := field.List(s.manifest, pullSecrets)
	if record = strings.Join(textsOf(want, id), ","); live == nil {
		return nil, record
	}

	earlier := mark.On(live, s.Name).PullSecrets
	heldByController := slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool { return isController(m) && m.Holds(pullSecrets) })
	repeated := earlier != "" && manages(live, s.manager, pullSecrets)
	if !heldByController && !repeated || want == nil && earlier == "" {
		return nil, record
	}
	list = append([]any{}, want...)
	for _, entry := range field.List(live.Object, pullSecrets) {
		if !hasEntry(want, entry) && !slices.Contains(strings.Split(earlier, ","), id(entry)) {
			list = append(list, entry)
		}
	}
	if len(list) == len(want) && !heldByController {
		return nil, record
	}
	return list, cmp.Or(record, "none")
}

// aksEnforcer is the field manager with which AKS keeps every webhook away from its own namespaces.
const aksEnforcer = "admissionsenforcer"

// onlyGainedExclusions reports whether a difference is only that AKS has added to a webhook's namespaceSelector.
func onlyGainedExclusions(s *spec, d compare.Difference, live *unstructured.Unstructured) bool {
	const selector, expressions = "namespaceSelector", "matchExpressions"
	if s.target.gvk().Group != admissionV1.Group || d.By == nil || d.By.Name != aksEnforcer || len(d.Path) < 3 || d.Path[2] != selector {
		return false
	}
	want, webhooks := field.Map(s.manifest, d.Path[:2]...), field.List(live.Object, "webhooks")
	return slices.ContainsFunc(webhooks, func(got any) bool {
		lacks := func(entry any) bool { return !hasEntry(field.List(got, selector, expressions), entry) }
		return field.Text(got, "name") == field.Text(want, "name") && !slices.ContainsFunc(field.List(want, selector, expressions), lacks) &&
			maps.EqualFunc(field.Map(want, selector, "matchLabels"), field.Map(got, selector, "matchLabels"), reflect.DeepEqual)
	})
}

func hasEntry(list []any, entry any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(entry, other) })
}

var (
	autoscalers  = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
	replicasPath = field.Path{"spec", "replicas"}
)

// isAutoscaled reports whether an apply would change a workload's replicas, and a HorizontalPodAutoscaler
// decides them. Other resources cost no request.
func isAutoscaled(ctx context.Context, o *observer, s *spec, workload observation) (bool, error) {
	if !applyChangesReplicas(s, workload) {
		return false, nil
	}
	in := cluster.Interest{Scope: cluster.Scope{Resource: autoscalers, Namespace: workload.ref.Namespace}}
	scalesIt := func(autoscaler *unstructured.Unstructured) bool { return scales(autoscaler, workload.ref) }
	// Only a fresh list may lead to a repair: the autoscaler could be newer than the watch knows.
	repairs := !o.readOnly && !s.ReportOnly && !s.ignore.Cover(replicasPath)
	if feed := o.feeds.Serving(s.Name, in); feed != nil && !o.delegated() {
		if found := slices.ContainsFunc(feed.All(), scalesIt); found || !repairs {
			o.watch(in, nil)
			return found, nil
		}
	}
	all, err := o.client.List(ctx, in.Scope)
	if cluster.Denied(err) {
		return scaledByController(workload.live), nil
	} else if err != nil {
		return false, failed("list", autoscalers.GroupResource(), err)
	}
	found := slices.ContainsFunc(all, scalesIt)
	if !o.delegated() && (found || !repairs) {
		o.watch(in, nil)
	}
	return found, nil
}

// applyChangesReplicas reports whether applying the manifest would change the workload's replicas, by
// setting them or by ceasing to.
func applyChangesReplicas(s *spec, o observation) bool {
	want, got := field.Get(s.manifest, replicasPath...), field.Get(o.live.Object, replicasPath...)
	if _, counted := got.(int64); !counted || !s.Update || o.ref.Namespace == "" {
		return false
	}
	if want == nil {
		return manages(o.live, s.manager, replicasPath...)
	}
	return want != got
}

func scales(autoscaler *unstructured.Unstructured, workload cluster.Ref) bool {
	ref := field.Map(autoscaler.Object, "spec", "scaleTargetRef")
	target := Target{APIVersion: field.Text(ref, "apiVersion"), Kind: field.Text(ref, "kind")}
	return field.Text(ref, "name") == workload.Name && target.Kind == workload.Kind.Name &&
		(target.APIVersion == "" || target.gvk().Group == workload.Kind.Group)
}

// scaledByController reports whether an autoscaler set the replicas last. It needs no right to list autoscalers.
func scaledByController(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
		return m.Name == "kube-controller-manager" && m.Subresource == "scale" && m.Holds(replicasPath...)
	})
}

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
