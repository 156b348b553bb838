package store

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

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
