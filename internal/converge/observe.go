package converge

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// observer reads the cluster for one reconcile, from watches where it can, and notes which it used.
type observer struct {
	client *cluster.Client
	feeds  *cluster.Feeds
	// watchCtx is the engine's context, since a watch outlives the reconcile that starts it.
	watchCtx context.Context
	holder   string
	readOnly bool
	// index is nil unless the agent watches for this holder.
	index *managedIndex

	// interests are the watches that are to start the next reconcile.
	interests []cluster.Interest
}

// delegated reports whether the agent watches the holder's resource in place of this engine.
func (o *observer) delegated() bool { return o.index != nil }

// byLabel is an interest in ref through the watch that all managed resources of its kind share, in a
// namespace or, if that is empty, in all.
func byLabel(ref cluster.Ref, namespace string) cluster.Interest {
	scope := cluster.Scope{Resource: ref.Kind.GroupVersionResource, Namespace: namespace, Labels: mark.Selector}
	return cluster.Interest{Scope: scope, Key: ref.Key()}
}

// byName is an interest in ref through a watch of its own.
func byName(ref cluster.Ref) cluster.Interest {
	selector := fields.OneTermEqualSelector("metadata.name", ref.Name).String()
	return cluster.Interest{Scope: cluster.Scope{Resource: ref.Kind.GroupVersionResource, Namespace: ref.Namespace, Fields: selector}, Key: ref.Key()}
}

// watch asks for another reconcile when something of interest changes. Trim is as for Feeds.Watch.
func (o *observer) watch(in cluster.Interest, trim func(map[string]any)) *cluster.Feed {
	o.interests = append(o.interests, in)
	return o.feeds.Watch(o.watchCtx, o.holder, in, trim)
}

// get asks the server for a resource, and returns nil if there is none. A read-only engine lists it by
// name: its role has no "get", which on all resources would include pods/exec.
func (o *observer) get(ctx context.Context, ref cluster.Ref) (*unstructured.Unstructured, error) {
	if !o.readOnly {
		live, err := o.client.Get(ctx, ref)
		return live, failed("read", ref, err)
	}
	found, err := o.client.List(ctx, byName(ref).Scope)
	// An aggregated API may ignore the selector.
	if i := slices.IndexFunc(found, func(u *unstructured.Unstructured) bool { return u.GetName() == ref.Name }); i >= 0 {
		return found[i], nil
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, failed("read", ref, err)
}

// getAndWatch returns a resource, and asks for a reconcile when it changes. If the cluster refuses the
// watch it asks the server, and watched is false.
func (o *observer) getAndWatch(ctx context.Context, ref cluster.Ref) (live *unstructured.Unstructured, watched bool, err error) {
	feed := o.watch(byName(ref), nil)
	switch err := feed.Err(); {
	case err == nil:
		return feed.Get(ref.Key()), true, nil
	case errors.Is(err, cluster.ErrPending):
		return nil, false, err
	case !cluster.Answered(err):
		return nil, false, watchError{failed("watch", ref, err)}
	}
	live, err = o.get(ctx, ref)
	return live, false, err
}

// listAndWatch returns the resources in a scope, and asks for a reconcile when they change unless the
// agent watches them. A scope that may not be read counts as empty.
func (o *observer) listAndWatch(ctx context.Context, scope cluster.Scope, trim func(map[string]any)) ([]*unstructured.Unstructured, error) {
	if o.delegated() {
		all, err := o.client.List(ctx, scope)
		if cluster.Denied(err) {
			return nil, nil
		}
		return all, failed("list", scope.Resource.GroupResource(), err)
	}
	feed := o.watch(cluster.Interest{Scope: scope}, trim)
	if err := feed.Err(); errors.Is(err, cluster.ErrPending) {
		return nil, err
	}
	return feed.All(), nil
}

// watchNamespace watches a namespace, and returns its UID if it is seen to exist and to take resources.
// Err is that of the watch.
func (o *observer) watchNamespace(name string) (uid string, err error) {
	ref := cluster.Namespaces.Ref("", name)
	feed := o.watch(byName(ref), nil)
	err = feed.Err()
	if ns := feed.Get(ref.Key()); ns != nil && ns.GetDeletionTimestamp() == nil {
		uid = string(ns.GetUID())
	}
	return uid, err
}

// readDetails returns the connection details that exist, by key. It calls watchCRDs if one is of a kind
// that is not served yet, and sets res.unwatched if one may not be read or watched.
func readDetails(ctx context.Context, res *resource, watchCRDs func()) (values map[string][]byte, _ error) {
	for _, d := range res.spec.Details {
		from, err := readDetailSource(ctx, res, d.Target)
		switch {
		case errors.Is(err, cluster.ErrNoKind):
			if !res.observer.delegated() {
				watchCRDs()
			}
		case cluster.Denied(err):
			res.unwatched = cmp.Or(res.unwatched, err)
		case err != nil:
			return nil, err
		}
		if value, ok := detailValue(from, d); ok {
			if values == nil {
				values = map[string][]byte{}
			}
			values[d.Key] = value
		}
	}
	return values, nil
}

func readDetailSource(ctx context.Context, res *resource, t Target) (*unstructured.Unstructured, error) {
	o := res.observer
	kind, err := o.client.Kind(ctx, t.gvk())
	if err != nil {
		return nil, failed("look up the kind of", t, err)
	}
	ref := kind.Ref(t.Namespace, t.Name)
	if ref == res.ref {
		return res.live, nil
	}
	if o.delegated() {
		return o.get(ctx, ref)
	}
	from, watched, err := o.getAndWatch(ctx, ref)
	if err == nil && !watched && res.unwatched == nil {
		res.unwatched = fmt.Errorf("watch %s: the cluster refuses, and the credentials need the verbs list and watch on %s", ref, kind.GroupResource())
	}
	return from, err
}

// detailValue returns the field that d asks for, if from is not nil and has it. A Secret's data is decoded.
func detailValue(from *unstructured.Unstructured, d Detail) ([]byte, bool) {
	path, err := field.Parse(d.FieldPath)
	if err != nil || from == nil {
		return nil, false
	}
	switch value := field.Get(from.Object, path...).(type) {
	case nil:
		return nil, false
	case string:
		if d.is(secretKind) && path[0] == "data" {
			raw, err := base64.StdEncoding.DecodeString(value)
			return raw, err == nil
		}
		return []byte(value), true
	default:
		return encode(value), true
	}
}
