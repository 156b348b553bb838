package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/axle-hub/axle/apis/crds"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

type schema = apiextensionsv1.JSONSchemaProps

func writeAPIs(p *page, _ string) error {
	all, err := crds.All()
	if err != nil {
		return err
	}
	p.heading(1, "APIs")
	p.paragraph("The kinds that the hub installs. All versions of a kind share one schema. `[]` in a path stands for each item of a list,\n" +
		"and `[*]` for each value of a map. A required field is required only where its parent is present.")
	var index [][]string
	for _, crd := range all {
		var versions []string
		for _, version := range crd.Spec.Versions {
			versions = append(versions, version.Name)
		}
		index = append(index, []string{link(crd.Spec.Names.Kind), code(crd.Spec.Group), codes(versions), string(crd.Spec.Scope), codes(crd.Spec.Names.ShortNames)})
	}
	p.table(index, "Kind", "Group", "Versions", "Scope", "Short names")

	for _, crd := range all {
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.DeepCopy()
		for _, common := range []string{"apiVersion", "kind", "metadata"} {
			delete(root.Properties, common)
		}
		p.heading(2, crd.Spec.Names.Kind)
		p.paragraph(prose(root.Description))
		writeFields(p, *root)
	}
	writeFleetFields(p)
	return nil
}

func writeFields(p *page, root schema) {
	f := fields{described: map[string]string{}}
	f.below("", root)
	p.table(f.rows, "Field", "Type", "Default", "Meaning")
}

type fields struct {
	rows [][]string
	// described maps a large structure to the first path that has it.
	described map[string]string
}

// repeatsFrom is the number of properties from which a structure is described once for each kind.
const repeatsFrom = 4

func (f *fields) below(parent string, s schema) {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field, path := s.Properties[name], strings.TrimPrefix(parent+"."+name, ".")
		kind, value := typeOf(field), ""
		if slices.Contains(s.Required, name) {
			kind += ", required"
		}
		if field.Default != nil {
			value = strings.Trim(string(field.Default.Raw), `"`)
		}
		innerPath, inner := elements(path, field)
		meaning := field.Description + constraints(inner)
		shape := literal(inner.Properties)
		first, repeated := f.described[shape]
		if repeated {
			meaning += " It has the fields of " + code(first) + "."
		} else if len(inner.Properties) >= repeatsFrom {
			f.described[shape] = innerPath
		}
		f.rows = append(f.rows, []string{code(path), kind, code(value), meaning})
		if !repeated && name != "conditions" {
			f.below(innerPath, inner)
		}
	}
}

// elements looks through lists and maps to what they hold.
func elements(path string, s schema) (string, schema) {
	switch {
	case s.Items != nil && s.Items.Schema != nil:
		return elements(path+"[]", *s.Items.Schema)
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return elements(path+"[*]", *s.AdditionalProperties.Schema)
	}
	return path, s
}

func typeOf(s schema) string {
	switch {
	case s.Items != nil && s.Items.Schema != nil:
		return "list of " + typeOf(*s.Items.Schema)
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(*s.AdditionalProperties.Schema)
	case s.XIntOrString:
		return "integer or string"
	case s.Format == "date-time":
		return "time"
	case s.Type == "":
		return "any"
	}
	return s.Type
}

func constraints(s schema) (text string) {
	var choices []string
	for _, choice := range s.Enum {
		choices = append(choices, strings.Trim(string(choice.Raw), `"`))
	}
	if len(choices) > 0 {
		text += " One of " + codes(choices) + "."
	}
	if s.Minimum != nil {
		text += fmt.Sprintf(" At least %.0f.", *s.Minimum)
	}
	if s.Maximum != nil {
		text += fmt.Sprintf(" At most %.0f.", *s.Maximum)
	}
	for _, rule := range s.XValidations {
		if rule.Message != "" {
			text += " Checked: " + rule.Message + "."
		}
	}
	return text
}

func writeFleetFields(p *page) {
	added := fleetv1.Schemas()
	object := func(properties map[string]schema) schema { return schema{Type: "object", Properties: properties} }
	p.heading(2, "Claims")
	p.paragraph("Every claim has these fields, beside those of its XRD and those that Crossplane gives it.")
	writeFields(p, object(map[string]schema{
		"spec":   object(map[string]schema{"placement": added.Placement}),
		"status": object(map[string]schema{"placement": added.PlacementStatus, "rollout": added.RolloutStatus, fleetv1.ReportField: added.Report}),
	}))
	p.heading(2, "Composites")
	p.paragraph("Likewise, every composite has these.")
	writeFields(p, object(map[string]schema{"spec": object(map[string]schema{"fleet": added.Fleet})}))
}
