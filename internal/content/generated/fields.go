package generated

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// minSearchLength is the length from which a text is not in a field by accident.
const minSearchLength = 8

// fields has the values of resources by a name that outlasts edits around them. A list's item is known
// by its name, and the items that have none share one field.
type fields map[string][]string

// fieldsOf takes the namespace of resources that state none.
func fieldsOf(resources [][]byte, namespace string) fields {
	all := fields{}
	for _, text := range resources {
		u := &unstructured.Unstructured{}
		_ = json.Unmarshal(text, &u.Object) // It was encoded from such a map.
		id := fmt.Sprintf("%s %s/%s ", u.GroupVersionKind().GroupKind(), cmp.Or(u.GetNamespace(), namespace), u.GetName())
		for _, key := range slices.Sorted(maps.Keys(u.Object)) {
			if key == "stringData" { // The API server moves it.
				all.add(id+"data", u.Object[key])
			} else {
				all.add(id+key, u.Object[key])
			}
		}
	}
	return all
}

func (f fields) add(name string, content any) {
	switch content := content.(type) {
	case map[string]any:
		for key, child := range content {
			f.add(name+"."+key, child)
		}
	case []any:
		for _, item := range content {
			object, _ := item.(map[string]any)
			key, _ := object["name"].(string)
			f.add(name+"["+key+"]", item)
		}
	default:
		f[name] = append(f[name], fmt.Sprint(content))
	}
}

// decoded returns the fields with what their values are the base64 of, once or twice, beside those values.
func (f fields) decoded() fields {
	all := make(fields, len(f))
	for name, texts := range f {
		for _, text := range texts {
			for layer := 0; layer < 3 && len(text) >= minSearchLength; layer++ {
				all[name] = append(all[name], text)
				inner, err := base64.StdEncoding.DecodeString(text)
				if text = string(inner); err != nil {
					break
				}
			}
		}
	}
	return all
}

// placesContaining returns the places that have a text: each field, and the start of the line within it.
func (f fields) placesContaining(text string) (places []string) {
	if len(text) < minSearchLength {
		return nil
	}
	for name, contents := range f {
		for _, content := range contents {
			if before, _, found := strings.Cut(content, text); found {
				places = append(places, digest([]byte(name)), digest([]byte(name+"\n"+before[strings.LastIndexByte(before, '\n')+1:])))
			}
		}
	}
	return places
}

// placesDiffering returns the places of the fields that are otherwise in other.
func (f fields) placesDiffering(other fields) (places []string) {
	for name, contents := range f {
		if !slices.Equal(contents, other[name]) {
			places = append(places, digest([]byte(name)))
		}
	}
	return places
}
