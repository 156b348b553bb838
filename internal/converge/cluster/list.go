package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// pageSize bounds the memory that a list takes.
const pageSize = 250

// A page holds its resources as text. Decoded they are ten times the size, and an engine that starts
// lists all its kinds at once.
type page struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

// Each visits the resources in a scope until visit returns false, and returns the list's version.
func (c *Client) Each(ctx context.Context, s Scope, visit func(*unstructured.Unstructured) bool) (string, error) {
	options := metav1.ListOptions{LabelSelector: s.Labels, FieldSelector: s.Fields, Limit: pageSize}
	if s.ChangesOnly {
		options.Limit = 1
	}
	for {
		body, err := c.readPage(ctx, s, options)
		if err != nil {
			return "", err
		}
		var p page
		if err := json.Unmarshal(body, &p); err != nil {
			return "", fmt.Errorf("decode a list of %s: %w", s.Resource.Resource, err)
		}
		for _, item := range p.Items {
			u := &unstructured.Unstructured{}
			if err := kjson.Unmarshal(item, &u.Object); err != nil {
				return "", fmt.Errorf("decode one of %s: %w", s.Resource.Resource, err)
			}
			if u.GetKind() == "" { // In a list of a built-in kind, only the list says what they are.
				u.SetAPIVersion(p.APIVersion)
				u.SetKind(strings.TrimSuffix(p.Kind, "List"))
			}
			if !visit(u) {
				return p.ResourceVersion, nil
			}
		}
		if options.Continue = p.Continue; options.Continue == "" {
			return p.ResourceVersion, nil
		}
	}
}

func (c *Client) readPage(ctx context.Context, s Scope, options metav1.ListOptions) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if c.raw == nil {
		list, err := c.dynamic.Resource(s.Resource).Namespace(s.Namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		return list.MarshalJSON()
	}
	result := forResource(c.raw.Get(), s.Resource, s.Namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// List returns the resources in a scope.
func (c *Client) List(ctx context.Context, s Scope) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	_, err := c.Each(ctx, s, func(u *unstructured.Unstructured) bool {
		all = append(all, u)
		return true
	})
	return all, err
}
