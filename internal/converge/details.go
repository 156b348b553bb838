package converge

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
)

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
		res.unwatched = fmt.Errorf("watch %s: the cluster refuses", ref)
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
