package servable_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/axle-hub/axle/internal/converge/servable"
)

func TestOnlyWhatNoClusterCanHoldIsAFault(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v1, kind: List, items: [{kind: Secret}]":                                "kind: List is a list",
		"apiVersion: v1, kind: ConfigMapList":                                                "kind: ConfigMapList is a list",
		"apiVersion: example.org/v1, kind: ThingList, items: []":                             "kind: ThingList is a list",
		"apiVersion: apps/v1/, kind: Deployment":                                             "apiVersion: ",
		"apiVersion: Apps/V1, kind: Deployment":                                              "apiVersion: ",
		"apiVersion: example.org, kind: Thing":                                               "apiVersion: ",
		"apiVersion: v1, kind: Config Map":                                                   "kind: ",
		"apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization":                   "kind: a Kustomization is a file",
		"apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview":                     "kind: a SubjectAccessReview is a request",
		"apiVersion: v1, kind: ConfigMap, metadata: {name: a/b}":                             "metadata.name: ",
		"apiVersion: v1, kind: ConfigMap, metadata: {namespace: '%s'}":                       "metadata.namespace: ",
		"apiVersion: example.org/v1, kind: AllowList, spec: {items: []}":                     "none",
		"apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization":                    "none",
		"apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: 'system:a'}": "none",
		"kind: AllowList": "none",
		"":                "none",
	} {
		manifest, got := &unstructured.Unstructured{}, "none"
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &manifest.Object); err != nil {
			t.Fatal(err)
		}
		if fault := servable.Check(manifest); fault != nil {
			got = fault.Field + ": " + fault.Message
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestGroupsThatComeAsCRDsAreNotBuiltIn(t *testing.T) {
	for group, want := range map[string]bool{
		"": true, "extensions": true, "networking.k8s.io": true,
		"gateway.networking.k8s.io": false, "snapshot.storage.k8s.io": false, "autoscaling.k8s.io": false, "example.org": false,
	} {
		if got := servable.BuiltIn(group); got != want {
			t.Errorf("%q: got %t", group, got)
		}
	}
}
