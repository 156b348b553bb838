package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// ErrNoKind says that the cluster does not serve a kind.
var ErrNoKind = errors.New("the kind is not served")

// Namespaces is the kind Namespace, which every cluster serves.
var Namespaces = Kind{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Name: "Namespace"}

// Kind is a kind as the cluster serves it.
type Kind struct {
	schema.GroupVersionResource
	Name       string
	Namespaced bool
	// HasStatus is true if status is a subresource, which an apply does not write.
	HasStatus bool
}

// Ref names a resource of the kind. As with kubectl, a missing namespace means "default", and one
// that the kind has no use for is dropped.
func (k Kind) Ref(namespace, name string) Ref {
	if !k.Namespaced {
		return Ref{Kind: k, Name: name}
	}
	return Ref{Kind: k, Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: name}
}

// Kinds knows what a cluster serves.
type Kinds interface {
	// Kind finds a kind in the given version.
	Kind(context.Context, schema.GroupVersionKind) (Kind, error)
	// AnyVersion finds a kind in the given version or, failing that, in another.
	AnyVersion(context.Context, schema.GroupVersionKind) (Kind, error)
	// Namespaced returns one version of each kind that can be listed in a namespace. It leaves out an
	// aggregated API that is down, unless a kind of it has been asked for.
	Namespaced(context.Context) ([]Kind, error)
	// Invalidate drops what is known of a group version.
	Invalidate(schema.GroupVersion)
}

// mapperKinds answers from a RESTMapper.
type mapperKinds struct{ mapper meta.RESTMapper }

func (m mapperKinds) Kind(_ context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	mapping, err := m.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) {
		return Kind{}, ErrNoKind
	} else if err != nil {
		return Kind{}, err
	}
	namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
	return Kind{GroupVersionResource: mapping.Resource, Name: gvk.Kind, Namespaced: namespaced, HasStatus: true}, nil
}

func (m mapperKinds) AnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	kind, err := m.Kind(ctx, gvk)
	if errors.Is(err, ErrNoKind) {
		return m.Kind(ctx, gvk.GroupKind().WithVersion(""))
	}
	return kind, err
}

// Namespaced finds nothing, since a RESTMapper cannot enumerate.
func (mapperKinds) Namespaced(context.Context) ([]Kind, error) { return nil, nil }

func (m mapperKinds) Invalidate(schema.GroupVersion) { meta.MaybeResetRESTMapper(m.mapper) }

type servedKind struct {
	Kind
	listable bool
}

func kindsIn(gv schema.GroupVersion, resources []metav1.APIResource) []servedKind {
	var kinds []servedKind
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		hasStatus := slices.ContainsFunc(resources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
		kinds = append(kinds, servedKind{
			Kind:     Kind{GroupVersionResource: gv.WithResource(r.Name), Name: r.Kind, Namespaced: r.Namespaced, HasStatus: hasStatus},
			listable: slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete"),
		})
	}
	return kinds
}

const (
	// missTTL is how long "not served" and a failure are cached, so that many callers share one request.
	missTTL = 50 * time.Millisecond
	// allKindsTTL is how long the list of all kinds is cached, so that deleting many namespaces shares one discovery.
	allKindsTTL = 5 * time.Second
)

// discovery asks the server for one group version at a time, when it is first needed.
type discovery struct {
	rest    *rest.RESTClient
	timeout time.Duration

	mu       sync.Mutex
	versions map[schema.GroupVersion]*cachedKinds

	all cachedKinds
}

// cachedKinds is one answer of the server. Its lock is held while that is fetched.
type cachedKinds struct {
	mu    sync.Mutex
	at    time.Time
	kinds []servedKind
	err   error
}

func (s *cachedKinds) find(name string) (Kind, bool) {
	i := slices.IndexFunc(s.kinds, func(k servedKind) bool { return k.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return s.kinds[i].Kind, true
}

func (d *discovery) Kind(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	gv := gvk.GroupVersion()
	d.mu.Lock()
	s := d.versions[gv]
	if s == nil {
		s = &cachedKinds{}
		d.versions[gv] = s
	}
	d.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.find(gvk.Kind); !known && time.Since(s.at) > missTTL {
		var kinds []servedKind
		if kinds, s.err = d.kinds(ctx, gv); s.err == nil {
			s.kinds = kinds
		}
		if ctx.Err() == nil { // A cancelled request is not cached for other callers.
			s.at = time.Now()
		}
	}
	if kind, known := s.find(gvk.Kind); known {
		return kind, nil
	}
	if s.err != nil {
		return Kind{}, s.err
	}
	return Kind{}, ErrNoKind
}

func (d *discovery) AnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	kind, err := d.Kind(ctx, gvk)
	if !errors.Is(err, ErrNoKind) || gvk.Group == "" {
		return kind, err
	}
	var group metav1.APIGroup
	if err := d.get(ctx, &group, "apis", gvk.Group); err != nil {
		return Kind{}, err
	}
	for _, v := range group.Versions {
		if kind, err := d.Kind(ctx, gvk.GroupKind().WithVersion(v.Version)); !errors.Is(err, ErrNoKind) {
			return kind, err
		}
	}
	return Kind{}, ErrNoKind
}

func (d *discovery) Invalidate(gv schema.GroupVersion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.versions, gv)
}

func (d *discovery) Namespaced(ctx context.Context) ([]Kind, error) {
	d.all.mu.Lock()
	defer d.all.mu.Unlock()
	if time.Since(d.all.at) > allKindsTTL {
		kinds, err := d.allKinds(ctx)
		if err != nil {
			return nil, err
		}
		d.all.kinds, d.all.at = kinds, time.Now()
	}
	// Kinds in use may be newer than that list.
	all := slices.Concat(d.all.kinds, d.inUse())
	var kinds []Kind
	seen := map[schema.GroupResource]bool{}
	for _, k := range all {
		if k.Namespaced && k.listable && !seen[k.GroupResource()] {
			seen[k.GroupResource()] = true
			kinds = append(kinds, k.Kind)
		}
	}
	return kinds, nil
}

func (d *discovery) inUse() []servedKind {
	d.mu.Lock()
	versions := slices.Collect(maps.Values(d.versions))
	d.mu.Unlock()
	var kinds []servedKind
	for _, s := range versions {
		s.mu.Lock()
		kinds = append(kinds, s.kinds...)
		s.mu.Unlock()
	}
	return kinds
}

func (d *discovery) allKinds(ctx context.Context) ([]servedKind, error) {
	var groups metav1.APIGroupList
	if err := d.get(ctx, &groups, "apis"); err != nil {
		return nil, err
	}
	core := metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}
	var all []servedKind
	for _, group := range append([]metav1.APIGroup{core}, groups.Groups...) {
		for _, v := range group.Versions {
			gv := schema.GroupVersion{Group: group.Name, Version: v.Version}
			kinds, err := d.kinds(ctx, gv)
			if err != nil && !d.mayPassOver(ctx, gv) {
				return nil, fmt.Errorf("discover %s: %w", gv, err)
			}
			all = append(all, kinds...)
		}
	}
	return all, nil
}

// aggregatedDiscovery asks /apis for the form that says how fresh each group version is.
const aggregatedDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"

// mayPassOver reports whether a group version that cannot be discovered is an aggregated API whose own server is
// down, as metrics-server often is, and no caller has asked for a kind of it. Any other failure may hide data.
func (d *discovery) mayPassOver(ctx context.Context, gv schema.GroupVersion) bool {
	d.mu.Lock()
	inUse := d.versions[gv] != nil
	d.mu.Unlock()
	var groups apidiscoveryv2.APIGroupDiscoveryList
	if inUse || d.getAs(ctx, aggregatedDiscovery, &groups, "apis") != nil {
		return false
	}
	return slices.ContainsFunc(groups.Items, func(group apidiscoveryv2.APIGroupDiscovery) bool {
		return group.Name == gv.Group && slices.ContainsFunc(group.Versions, func(v apidiscoveryv2.APIVersionDiscovery) bool {
			return v.Version == gv.Version && v.Freshness == apidiscoveryv2.DiscoveryFreshnessStale
		})
	})
}

func (d *discovery) kinds(ctx context.Context, gv schema.GroupVersion) ([]servedKind, error) {
	path := []string{"apis", gv.Group, gv.Version}
	if gv.Group == "" {
		path = []string{"api", gv.Version}
	}
	var list metav1.APIResourceList
	err := d.get(ctx, &list, path...)
	return kindsIn(gv, list.APIResources), err
}

// get leaves into empty if the server has nothing at path.
func (d *discovery) get(ctx context.Context, into any, path ...string) error {
	return d.getAs(ctx, "application/json", into, path...)
}

func (d *discovery) getAs(ctx context.Context, accept string, into any, path ...string) error {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	result := d.rest.Get().AbsPath(path...).SetHeader("Accept", accept).Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	body, _ := result.Raw() // Its error is the one above.
	return json.Unmarshal(body, into)
}
