package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Item is a resource in compact form: its metadata, and the whole as JSON. It has no managed
// fields. Items are shared, and must not be changed.
type Item struct {
	metav1.PartialObjectMetadata

	raw []byte
	// secret stands in for raw in a Secret that belongs to an informer.
	secret *corev1.Secret
}

// fields is a JSON object whose values have not been parsed.
type fields map[string]json.RawMessage

func parseItem(body []byte) (*Item, error) {
	var f fields
	if err := json.Unmarshal(body, &f); err != nil {
		return nil, err
	}
	return f.item()
}

func newItem(u *unstructured.Unstructured) (*Item, error) {
	body, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	return parseItem(body)
}

func (f fields) item() (_ *Item, err error) {
	item := &Item{}
	var metadata fields
	if err := errors.Join(json.Unmarshal(f["apiVersion"], &item.APIVersion), json.Unmarshal(f["kind"], &item.Kind),
		json.Unmarshal(f["metadata"], &metadata)); err != nil {
		return nil, fmt.Errorf("read a resource's type and metadata: %w", err)
	}
	delete(metadata, "managedFields")
	if f["metadata"], err = json.Marshal(metadata); err == nil {
		err = json.Unmarshal(f["metadata"], &item.ObjectMeta)
	}
	if err != nil {
		return nil, fmt.Errorf("read the metadata of %s %s: %w", item.Kind, metadata["name"], err)
	}
	item.raw, err = json.Marshal(f)
	return item, err
}

// Key returns the namespace and name.
func (i *Item) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: i.Namespace, Name: i.Name}
}

// Decode fills a struct or map. A struct with only the fields that the caller needs is cheapest.
func (i *Item) Decode(into any) (err error) {
	raw := i.raw
	if i.secret != nil {
		typed := *i.secret
		typed.TypeMeta = i.TypeMeta
		if raw, err = json.Marshal(&typed); err != nil {
			return err
		}
	}
	return kjson.Unmarshal(raw, into)
}

// Unstructured returns a copy that the caller may change.
func (i *Item) Unstructured() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	_ = i.Decode(&u.Object) // raw is a JSON object.
	return u
}

// revision orders the states of one kind. It is zero where a server's versions are not numbers.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

// watchItems opens a watch whose events hold Items. The dynamic client would parse each event five times.
func watchItems(ctx context.Context, client rest.Interface, m *meta.RESTMapping, o metav1.ListOptions) (watch.Interface, error) {
	o.Watch = true
	body, err := forResource(client.Get(), m, "").SpecificallyVersionedParams(&o, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return watch.NewStreamWatcherWithLogger(log.FromContext(ctx), eventDecoder{body, json.NewDecoder(body)},
		apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

// eventDecoder is a watch.Decoder.
type eventDecoder struct {
	body    io.Closer
	decoder *json.Decoder
}

func (e eventDecoder) Close() { _ = e.body.Close() }

func (e eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object fields
	}
	if err := e.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	item, err := event.Object.item()
	if err != nil || event.Type != watch.Error {
		return event.Type, item, err
	}
	status := &metav1.Status{}
	return event.Type, status, item.Decode(status)
}
