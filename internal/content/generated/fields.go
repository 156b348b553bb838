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

// minSearchLength is the shortest text that is searched for. A shorter one could be in a field by accident.
const minSearchLength = 8

// fields holds the scalar values of resources, by a name that survives edits elsewhere in the resource. A list item
// is identified by its name field, and the items that have none share one entry.
type fields map[string][]string

// fieldsOf indexes resources, which are JSON. namespace is the default for those that state none.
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

// decoded returns the same fields with their base64 decodings added, up to two layers deep.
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

// placesContaining returns the places that contain a text. Each match gives two: the field, and the field with the
// start of the line, which tells the entries of a file apart.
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

// placesDiffering returns the places of the fields that have another value in other.
func (f fields) placesDiffering(other fields) (places []string) {
	for name, contents := range f {
		if !slices.Equal(contents, other[name]) {
			places = append(places, digest([]byte(name)))
		}
	}
	return places
}
