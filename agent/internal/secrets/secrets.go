// Package secrets reads and writes the Secrets in the agent's namespace. It uses the dynamic client
// because a typed one would link every API group into the agent.
package secrets

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const requestTimeout = 30 * time.Second

var (
	secrets    = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
)

// Secret is the part of a Secret that the agent uses.
type Secret struct {
	metav1.ObjectMeta `json:"metadata"`
	Data              map[string][]byte `json:"data,omitempty"`
}

// Client works in one namespace.
type Client struct {
	Dynamic   dynamic.Interface
	Namespace string
}

// Get returns a Secret. One that does not exist has a name and nothing else.
func (c Client) Get(ctx context.Context, name string) (*Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret := &Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
	u, err := c.resource().Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, secret)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("get Secret %s/%s: %w", c.Namespace, name, err)
	}
	return secret, nil
}

// Names lists the Secrets that have a label.
func (c Client) Names(ctx context.Context, label string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var names []string
	// A list brings the data along, so it is taken a little at a time.
	for options := (metav1.ListOptions{LabelSelector: label, Limit: 2}); ; {
		list, err := c.resource().List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("list the Secrets in namespace %s: %w", c.Namespace, err)
		}
		for _, item := range list.Items {
			names = append(names, item.GetName())
		}
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return names, nil
		}
	}
}

// Put updates a Secret that has a resource version and creates one that has none, with its
// namespace if need be. It notes the new version in secret.
func (c Client) Put(ctx context.Context, secret *Secret) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(secret)
	if err != nil {
		return fmt.Errorf("encode Secret %s/%s: %w", c.Namespace, secret.Name, err)
	}
	u := object("Secret", fields)
	if secret.ResourceVersion == "" {
		u, err = c.create(ctx, u)
	} else {
		u, err = c.resource().Update(ctx, u, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write Secret %s/%s: %w", c.Namespace, secret.Name, err)
	}
	secret.ResourceVersion = u.GetResourceVersion()
	return nil
}

// Delete makes sure that a Secret does not exist.
func (c Client) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.resource().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete Secret %s/%s: %w", c.Namespace, name, err)
	}
	return nil
}

func (c Client) create(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	created, err := c.resource().Create(ctx, u, metav1.CreateOptions{})
	if !apierrors.IsNotFound(err) {
		return created, err
	}
	namespace := object("Namespace", map[string]any{"metadata": map[string]any{"name": c.Namespace}})
	if _, err := c.Dynamic.Resource(namespaces).Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("create its namespace: %w", err)
	}
	return c.resource().Create(ctx, u, metav1.CreateOptions{})
}

func (c Client) resource() dynamic.ResourceInterface {
	return c.Dynamic.Resource(secrets).Namespace(c.Namespace)
}

func object(kind string, fields map[string]any) *unstructured.Unstructured {
	fields["apiVersion"], fields["kind"] = "v1", kind
	return &unstructured.Unstructured{Object: fields}
}
