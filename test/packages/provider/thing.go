package main

import (
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A thing is a managed resource of any kind. K only gives each kind the Go type that a scheme needs.
type thing[K any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		xpv2.ClusterManagedResourceSpec `json:",inline"`
		ForProvider                     map[string]any `json:"forProvider"`
	} `json:"spec"`
	Status struct {
		xpv2.ConditionedStatus `json:",inline"`
		AtProvider             map[string]any `json:"atProvider,omitempty"`
	} `json:"status"`
}

type things[K any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []thing[K] `json:"items"`
}

func (t *thing[K]) DeepCopyObject() runtime.Object {
	c := &thing[K]{TypeMeta: t.TypeMeta, ObjectMeta: *t.DeepCopy()}
	c.Spec.ClusterManagedResourceSpec, c.Spec.ForProvider = *t.Spec.DeepCopy(), runtime.DeepCopyJSON(t.Spec.ForProvider)
	c.Status.ConditionedStatus, c.Status.AtProvider = *t.Status.DeepCopy(), runtime.DeepCopyJSON(t.Status.AtProvider)
	return c
}

func (l *things[K]) DeepCopyObject() runtime.Object {
	c := &things[K]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, t := range l.Items {
		c.Items = append(c.Items, *t.DeepCopyObject().(*thing[K]))
	}
	return c
}

func (t *thing[K]) SetConditions(c ...xpv2.Condition) { t.Status.SetConditions(c...) }

func (t *thing[K]) GetCondition(c xpv2.ConditionType) xpv2.Condition { return t.Status.GetCondition(c) }

func (t *thing[K]) SetManagementPolicies(p xpv2.ManagementPolicies) { t.Spec.ManagementPolicies = p }

func (t *thing[K]) GetManagementPolicies() xpv2.ManagementPolicies { return t.Spec.ManagementPolicies }

func (t *thing[K]) SetDeletionPolicy(p xpv2.DeletionPolicy) { t.Spec.DeletionPolicy = p }

func (t *thing[K]) GetDeletionPolicy() xpv2.DeletionPolicy { return t.Spec.DeletionPolicy }

func (t *thing[K]) SetProviderConfigReference(r *xpv2.Reference) { t.Spec.ProviderConfigReference = r }

func (t *thing[K]) GetProviderConfigReference() *xpv2.Reference {
	return t.Spec.ProviderConfigReference
}

func (t *thing[K]) SetWriteConnectionSecretToReference(r *xpv2.SecretReference) {
	t.Spec.WriteConnectionSecretToReference = r
}

func (t *thing[K]) GetWriteConnectionSecretToReference() *xpv2.SecretReference {
	return t.Spec.WriteConnectionSecretToReference
}
