package xcrd

import (
	"cmp"
	"strconv"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
)

type (
	schema = extv1.JSONSchemaProps
	fields = map[string]schema
	column = extv1.CustomResourceColumnDefinition
)

// additions are what the hub adds to the author's schema. They differ between a composite's CRD and a claim's.
type additions struct {
	scope    extv1.ResourceScope
	category string
	columns  []column
	// Crossplane's fields replace the author's of the same name. Axle's own give way to them.
	spec, specUnlessAuthored, statusUnlessAuthored fields
}

func compositeAdditions(xrd *v1.CompositeResourceDefinition) additions {
	spec := sharedSpecFields()
	spec["compositionUpdatePolicy"] = defaulted(spec["compositionUpdatePolicy"], cmp.Or(xrd.Spec.DefaultCompositionUpdatePolicy, v1.UpdateAutomatic))
	spec["claimRef"] = reference("apiVersion", "kind", "namespace", "name")
	spec["writeConnectionSecretToRef"] = reference("name", "namespace")
	composed := object(fields{"apiVersion": text(), "kind": text(), "name": text(), "namespace": text()}, "apiVersion", "kind")
	spec["resourceRefs"] = list(composed, "atomic")
	spec["environmentConfigRefs"] = list(composed, "atomic")
	return additions{
		scope:    extv1.ClusterScoped,
		category: CategoryComposite,
		columns: columns(
			column{Name: "COMPOSITION", Type: "string", JSONPath: ".spec.compositionRef.name"},
			column{Name: "COMPOSITIONREVISION", Type: "string", JSONPath: ".spec.compositionRevisionRef.name", Priority: 1}),
		spec:               spec,
		specUnlessAuthored: fields{"fleet": fleetv1alpha1.Schemas().Fleet},
	}
}

func claimAdditions(xrd *v1.CompositeResourceDefinition) additions {
	spec := sharedSpecFields()
	spec["compositeDeletePolicy"] = defaulted(enum(v1.CompositeDeleteBackground, v1.CompositeDeleteForeground),
		cmp.Or(xrd.Spec.DefaultCompositeDeletePolicy, v1.CompositeDeleteBackground))
	spec["resourceRef"] = reference("apiVersion", "kind", "name")
	spec["writeConnectionSecretToRef"] = reference("name")
	fleet := fleetv1alpha1.Schemas()
	return additions{
		scope:                extv1.NamespaceScoped,
		category:             CategoryClaim,
		columns:              columns(column{Name: "CONNECTION-SECRET", Type: "string", JSONPath: ".spec.writeConnectionSecretToRef.name"}),
		spec:                 spec,
		specUnlessAuthored:   fields{"placement": fleet.Placement},
		statusUnlessAuthored: fields{"placement": fleet.PlacementStatus, "rollout": fleet.RolloutStatus, fleetv1alpha1.ReportField: fleet.Report},
	}
}

func sharedSpecFields() fields {
	storeConfig := reference("name")
	storeConfig.Default = &extv1.JSON{Raw: []byte(`{"name":"default"}`)}
	return fields{
		"compositionRef":              reference("name"),
		"compositionSelector":         object(fields{"matchLabels": textMap()}, "matchLabels"),
		"compositionRevisionRef":      reference("name"),
		"compositionRevisionSelector": object(fields{"matchLabels": textMap()}, "matchLabels"),
		"compositionUpdatePolicy":     enum(v1.UpdateAutomatic, v1.UpdateManual),
		"publishConnectionDetailsTo": object(fields{
			"name":      text(),
			"configRef": storeConfig,
			"metadata":  object(fields{"labels": textMap(), "annotations": textMap(), "type": text()}),
		}, "name"),
	}
}

func statusFields() fields {
	timestamp := schema{Type: "string", Format: "date-time"}
	generation := schema{Type: "integer", Format: "int64"}
	conditions := list(object(fields{
		"type":               text(),
		"status":             text(),
		"reason":             text(),
		"message":            text(),
		"lastTransitionTime": timestamp,
		"observedGeneration": generation,
	}, "lastTransitionTime", "reason", "status", "type"), "map")
	conditions.XListMapKeys = []string{"type"}
	return fields{
		"conditions":          conditions,
		"observedGeneration":  generation,
		"connectionDetails":   object(fields{"lastPublishedTime": timestamp}),
		"claimConditionTypes": list(text(), "set"),
	}
}

func columns(own ...column) []column {
	condition := func(name, conditionType string, priority int32) column {
		return column{Name: name, Type: "string", JSONPath: ".status.conditions[?(@.type=='" + conditionType + "')].status", Priority: priority}
	}
	all := []column{
		condition("SYNCED", keys.Synced, 0), condition("READY", keys.Ready, 0),
		condition("HEALTHY", keys.Healthy, 0), condition("DRIFTED", keys.Drifted, 1),
	}
	return append(append(all, own...), column{Name: "AGE", Type: "date", JSONPath: ".metadata.creationTimestamp"})
}

func text() schema { return schema{Type: "string"} }

func textMap() schema {
	return schema{Type: "object", AdditionalProperties: &extv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(text())}}
}

func object(properties fields, required ...string) schema {
	return schema{Type: "object", Properties: properties, Required: required}
}

// reference is an object of required strings.
func reference(names ...string) schema {
	s := object(fields{}, names...)
	for _, name := range names {
		s.Properties[name] = text()
	}
	return s
}

func list(item schema, listType string) schema {
	return schema{Type: "array", Items: &extv1.JSONSchemaPropsOrArray{Schema: &item}, XListType: &listType}
}

func enum[T ~string](values ...T) schema {
	s := text()
	for _, v := range values {
		s.Enum = append(s.Enum, quoted(v))
	}
	return s
}

func defaulted[T ~string](s schema, value T) schema {
	s.Default = new(quoted(value))
	return s
}

func quoted[T ~string](value T) extv1.JSON {
	return extv1.JSON{Raw: []byte(strconv.Quote(string(value)))}
}
