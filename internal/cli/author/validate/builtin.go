package validate

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// builtInSchemas derives the schemas of Kubernetes' own kinds from their Go types, which the program has anyway.
// They tell fields and types, and nothing of which values are allowed.
type builtInSchemas map[reflect.Type]*structural.Structural

// of returns nil for any other kind.
func (b builtInSchemas) of(gvk schema.GroupVersionKind) *structural.Structural {
	object, err := scheme.Scheme.New(gvk)
	if err != nil {
		return nil
	}
	return b.ofType(reflect.TypeOf(object))
}

func (b builtInSchemas) ofType(t reflect.Type) *structural.Structural {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known := b[t]; known != nil {
		return known
	}
	b[t] = &anySchema // for a type that holds itself
	s := &structural.Structural{}
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), kind == reflect.Interface:
		s = &anySchema // a quantity, a time, a number or name, or a resource within a resource
	case kind == reflect.Struct:
		s.Type, s.Properties = "object", b.fieldsOf(t)
	case kind == reflect.Map:
		s.Type, s.AdditionalProperties = "object", &structural.StructuralOrBool{Structural: b.ofType(t.Elem())}
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s.Type = "string"
	case kind == reflect.Slice:
		s.Type, s.Items = "array", b.ofType(t.Elem())
	case kind == reflect.Bool:
		s.Type = "boolean"
	case kind == reflect.Float32, kind == reflect.Float64:
		s.Type = "number"
	default:
		s.Type = "integer"
	}
	b[t] = s
	return s
}

func (b builtInSchemas) fieldsOf(t reflect.Type) map[string]structural.Structural {
	properties := map[string]structural.Structural{}
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "-", !f.IsExported():
		case name == "" && f.Anonymous:
			maps.Copy(properties, b.ofType(f.Type).Properties)
		default:
			properties[cmp.Or(name, f.Name)] = *b.ofType(f.Type)
		}
	}
	return properties
}

// misspeltKind says what is wrong with a kind that is not in one of Kubernetes' own API versions, or is empty.
func misspeltKind(gvk schema.GroupVersionKind) string {
	if !scheme.Scheme.IsVersionRegistered(gvk.GroupVersion()) || scheme.Scheme.Recognizes(gvk) {
		return ""
	}
	nearest, least := "", 3
	for _, gv := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		for kind := range scheme.Scheme.KnownTypes(gv) {
			name, d := gv.String()+" "+kind, editDistance(kind, gvk.Kind)
			if (gv == gvk.GroupVersion() || d == 0 && gv.Version == "v1") && (d < least || d == least && name < nearest) {
				nearest, least = name, d
			}
		}
	}
	return strings.TrimSuffix(gvk.GroupVersion().String()+" has no kind "+gvk.Kind+"; the nearest is "+nearest, "; the nearest is ")
}
