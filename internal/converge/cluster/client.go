// Package cluster reaches one cluster: requests with deadlines, the kinds that it serves, and
// shared watches. It links none of Kubernetes' typed clients, which would double the agent's size.
//
// Start with Client for requests, and with Feeds for watches.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Ref names one resource.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// Key is the resource's key in a Feed.
func (r Ref) Key() string { return r.Namespace + "/" + r.Name }

// Same reports whether both name one resource, in whatever version.
func (r Ref) Same(other Ref) bool {
	return r.Kind.GroupResource() == other.Kind.GroupResource() && r.Key() == other.Key()
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind.Name + " " + r.Name
	}
	return r.Kind.Name + " " + r.Key()
}

// Scope selects resources of one kind.
type Scope struct {
	Resource schema.GroupVersionResource
	// Namespace is empty for all namespaces.
	Namespace      string
	Labels, Fields string
	// ChangesOnly asks a Feed to count changes and to keep no resource.
	ChangesOnly bool
}

// Client makes requests, each with a deadline.
type Client struct {
	Kinds
	dynamic dynamic.Interface
	// raw and http are nil in a client from Wrap.
	raw     rest.Interface
	http    *http.Client
	timeout time.Duration
}

// Connect returns a client for a real cluster. It makes no request.
func Connect(cfg *rest.Config, timeout time.Duration) (*Client, error) {
	cfg = dynamic.ConfigFor(cfg)
	cfg.Timeout = 0 // It would end watches too.
	// A warning may repeat a secret value.
	cfg.WarningHandler, cfg.WarningHandlerWithContext = nil, rest.NoWarnings{}
	if cfg.QPS == 0 {
		cfg.QPS = -1 // The number of workers and the server's own fairness are the limit.
	}
	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("configure the connection: %w", err)
	}
	raw, err := rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient)
	if err != nil {
		return nil, fmt.Errorf("configure the client: %w", err)
	}
	kinds := &discovery{rest: raw, timeout: timeout, versions: map[schema.GroupVersion]*cachedKinds{}}
	return &Client{Kinds: kinds, dynamic: dynamic.New(raw), raw: raw, http: httpClient, timeout: timeout}, nil
}

// Wrap returns a client that works through the given ones.
func Wrap(client dynamic.Interface, mapper meta.RESTMapper, timeout time.Duration) *Client {
	return &Client{Kinds: mapperKinds{mapper}, dynamic: client, timeout: timeout}
}

// Close closes idle connections.
func (c *Client) Close() {
	if c.http != nil && c.http.Transport != nil {
		utilnet.CloseIdleConnectionsFor(c.http.Transport)
	}
}

func (c *Client) at(r Ref) dynamic.ResourceInterface {
	return c.dynamic.Resource(r.Kind.GroupVersionResource).Namespace(r.Namespace)
}

// Get returns a resource, or nil if there is none.
func (c *Client) Get(ctx context.Context, r Ref) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	live, err := c.at(r).Get(ctx, r.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// Create creates a resource, and fails if it exists.
func (c *Client) Create(ctx context.Context, r Ref, body map[string]any, manager string) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.at(r).Create(ctx, &unstructured.Unstructured{Object: body},
		metav1.CreateOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict})
}

// DryRunCreate returns why the server would refuse to create a resource. It finds that one exists only
// after admission and validation have passed.
func (c *Client) DryRunCreate(ctx context.Context, r Ref, body map[string]any, manager string) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	_, err := c.at(r).Create(ctx, &unstructured.Unstructured{Object: body}, metav1.CreateOptions{FieldManager: manager, DryRun: []string{metav1.DryRunAll}})
	return err
}

// Apply is a server-side apply. With a UID in body it never creates.
func (c *Client) Apply(ctx context.Context, r Ref, body map[string]any, manager string, force bool) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.at(r).Apply(ctx, r.Name, &unstructured.Unstructured{Object: body}, metav1.ApplyOptions{FieldManager: manager, Force: force})
}

// DryRunApply returns the error that a forced Apply would, and changes nothing.
func (c *Client) DryRunApply(ctx context.Context, r Ref, body map[string]any, manager string) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	_, err := c.at(r).Apply(ctx, r.Name, &unstructured.Unstructured{Object: body},
		metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: []string{metav1.DryRunAll}})
	return err
}

// Merge sends a JSON merge patch.
func (c *Client) Merge(ctx context.Context, r Ref, patch map[string]any, manager string) (*unstructured.Unstructured, error) {
	return c.merge(ctx, r, patch, metav1.PatchOptions{FieldManager: manager})
}

// DryRunMerge returns the error that Merge would, and changes nothing.
func (c *Client) DryRunMerge(ctx context.Context, r Ref, patch map[string]any, manager string) error {
	_, err := c.merge(ctx, r, patch, metav1.PatchOptions{FieldManager: manager, DryRun: []string{metav1.DryRunAll}})
	return err
}

func (c *Client) merge(ctx context.Context, r Ref, patch map[string]any, options metav1.PatchOptions) (*unstructured.Unstructured, error) {
	data, err := kjson.Marshal(patch)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.at(r).Patch(ctx, r.Name, types.MergePatchType, data, options)
}

// Delete deletes the resource with this UID. If version is not empty, the resource must still have it. An empty
// propagation is Background. Gone is true if the reply shows that nothing held the resource back.
func (c *Client) Delete(ctx context.Context, r Ref, uid types.UID, version string, propagation metav1.DeletionPropagation) (gone bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	only := &metav1.Preconditions{UID: &uid}
	if version != "" {
		only.ResourceVersion = &version
	}
	options := metav1.DeleteOptions{Preconditions: only, PropagationPolicy: new(cmp.Or(propagation, metav1.DeletePropagationBackground))}
	if c.raw == nil {
		return false, c.at(r).Delete(ctx, r.Name, options)
	}
	body, err := kjson.Marshal(options)
	if err != nil {
		return false, err
	}
	// The dynamic client drops the reply.
	result := forResource(c.raw.Delete(), r.Kind.GroupVersionResource, r.Namespace).Name(r.Name).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return false, err
	}
	reply, _ := result.Raw() // Its error has been returned.
	var left metav1.PartialObjectMetadata
	return kjson.Unmarshal(reply, &left) == nil && left.DeletionTimestamp == nil, nil
}

// forResource points a request at a kind's resources, in a namespace if one is given.
func forResource(r *rest.Request, resource schema.GroupVersionResource, namespace string) *rest.Request {
	version := resource.GroupVersion()
	return r.AbsPath(rest.DefaultVersionedAPIPath(dynamic.LegacyAPIPathResolverFunc(version.WithKind("")), version)).
		NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
}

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
