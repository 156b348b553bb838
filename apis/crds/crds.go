// Package crds embeds the CustomResourceDefinitions that the hub installs.
package crds

//go:generate go tool controller-gen object crd:allowDangerousTypes=true paths=../... output:crd:dir=.

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// alsoServed lists, joined by "+", the versions that share the stored version's schema.
const alsoServed = "axle.dev/also-served"

//go:embed *.yaml
var files embed.FS

// All returns every definition, with every version that it serves.
func All() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := files.ReadDir(".")
	if err != nil {
		return nil, err
	}
	all := make([]*apiextensionsv1.CustomResourceDefinition, len(entries))
	for i, entry := range entries {
		text, err := files.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(text, &all[i]); err != nil {
			return nil, fmt.Errorf("parse %s: %w", entry.Name(), err)
		}
		for _, version := range all[i].Spec.Versions {
			relaxConditions(version.Schema.OpenAPIV3Schema)
		}
		addVersions(all[i])
	}
	return all, nil
}

// relaxConditions accepts conditions as Crossplane writes them: with no message, and with any reason.
func relaxConditions(root *apiextensionsv1.JSONSchemaProps) {
	list := root.Properties["status"].Properties["conditions"].Items
	if list == nil {
		return
	}
	list.Schema.Required = slices.DeleteFunc(list.Schema.Required, func(field string) bool { return field == "message" })
	if reason, ok := list.Schema.Properties["reason"]; ok {
		reason.Pattern, reason.MinLength = "", nil
		list.Schema.Properties["reason"] = reason
	}
}

func addVersions(crd *apiextensionsv1.CustomResourceDefinition) {
	for name := range strings.FieldsFuncSeq(crd.Annotations[alsoServed], func(r rune) bool { return r == '+' }) {
		version := crd.Spec.Versions[0].DeepCopy()
		version.Name, version.Storage = name, false
		crd.Spec.Versions = append(crd.Spec.Versions, *version)
	}
	crd.Annotations = nil
}
