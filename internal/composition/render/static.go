package render

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// StaticResources implements Lookup and Secrets over a list of resources, for rendering without a hub.
// Any version of a kind matches.
type StaticResources []*unstructured.Unstructured

func (f StaticResources) Resources(_ context.Context, s Selector) ([]*unstructured.Unstructured, error) {
	return f.matching(s), nil
}

func (f StaticResources) matching(s Selector) []*unstructured.Unstructured {
	kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).GroupKind()
	var found []*unstructured.Unstructured
	for _, u := range f {
		matches := u.GetName() == s.Name && u.GetNamespace() == s.Namespace
		if s.Name == "" {
			matches = (s.Namespace == "" || u.GetNamespace() == s.Namespace) && labels.ValidatedSetSelector(s.Labels).Matches(labels.Set(u.GetLabels()))
		}
		if matches && u.GroupVersionKind().GroupKind() == kind {
			found = append(found, u)
		}
	}
	return found
}

func (f StaticResources) Secret(_ context.Context, namespace, name string) (map[string][]byte, error) {
	return f.Data(namespace, name)
}

// Data returns a Secret's data, with its stringData.
func (f StaticResources) Data(namespace, name string) (_ map[string][]byte, err error) {
	found := f.matching(Selector{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name})
	if len(found) == 0 || name == "" {
		return nil, errors.New("it was not given")
	}
	data := map[string][]byte{}
	for key, field := range value.At[map[string]any](found[0].Object, "data") {
		encoded, _ := field.(string)
		if data[key], err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("data.%s: %w", key, err)
		}
	}
	for key, field := range value.At[map[string]any](found[0].Object, "stringData") {
		data[key] = fmt.Append(nil, field)
	}
	return data, nil
}
