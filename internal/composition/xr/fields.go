package xr

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
)

// FieldManager writes what flows from claims to composites. The name is Crossplane's.
const FieldManager = "apiextensions.crossplane.io/claim"

// CompositeManager is the field manager with which the hub updates a composite, and its status.
const CompositeManager = "axle-composite"

// Fields is a tree of field names, in which a list is a leaf. Unlike managedFields it survives a
// restore. Its roots are "labels", "annotations" and "spec".
type Fields map[string]Fields

// sections are the parts of a composite that Fields describes.
var sections = map[string][]string{
	"labels":      {"metadata", "labels"},
	"annotations": {"metadata", "annotations"},
	"spec":        {"spec"},
}

func fieldsOf(object map[string]any) Fields {
	fields := make(Fields, len(object))
	for name, value := range object {
		fields[name] = fieldsOf(field.Map(value))
	}
	return fields
}

// CrossplaneFields returns the fields that Crossplane's claim controller owns on a composite.
func CrossplaneFields(managed []metav1.ManagedFieldsEntry) Fields {
	for _, entry := range managed {
		var owned map[string]any
		if entry.Manager != FieldManager || entry.Operation != metav1.ManagedFieldsOperationApply ||
			entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			continue
		}
		all := fromManaged(owned)
		return Fields{"labels": all["metadata"]["labels"], "annotations": all["metadata"]["annotations"], "spec": all["spec"]}
	}
	return Fields{}
}

func fromManaged(owned map[string]any) Fields {
	fields := Fields{}
	for key, value := range owned {
		if name, isField := strings.CutPrefix(key, "f:"); isField {
			fields[name] = fromManaged(field.Map(value))
		}
	}
	return fields
}

// merge writes wanted into object, and removes what was given before and is wanted no longer.
// What others have set stays.
func merge(object, wanted map[string]any, before Fields) {
	for name := range before {
		if _, stays := wanted[name]; !stays {
			delete(object, name)
		}
	}
	for name, value := range wanted {
		inner, isObject := value.(map[string]any)
		if existing, ok := object[name].(map[string]any); ok && isObject {
			merge(existing, inner, before[name])
		} else {
			object[name] = value
		}
	}
}

// pick copies the fields from the object.
func pick(object map[string]any, fields Fields) map[string]any {
	picked := make(map[string]any, len(fields))
	for name, below := range fields {
		value, has := object[name]
		if inner, isObject := value.(map[string]any); isObject && len(below) > 0 {
			picked[name] = pick(inner, below)
		} else if has {
			picked[name] = runtime.DeepCopyJSONValue(value)
		}
	}
	return picked
}

// Union returns the fields that are in either tree.
func (f Fields) Union(other Fields) Fields {
	union := make(Fields, len(f))
	maps.Copy(union, f)
	for name, below := range other {
		union[name] = f[name].Union(below)
	}
	return union
}
