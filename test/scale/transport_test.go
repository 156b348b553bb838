package scale_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// config leads an engine's requests to RoundTrip. It opens no connection.
func (c *cluster) config() *rest.Config { return &rest.Config{Host: "localhost", Transport: c} }

// CloseIdleConnections keeps client-go from logging an unknown transport for each engine that stops.
func (*cluster) CloseIdleConnections() {}

// RoundTrip answers a request as an API server would.
func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}}
	answer, err := c.answer(r)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		answer, response.StatusCode = status, int(status.Code)
	} else if err != nil {
		return nil, err
	}
	if watcher, ok := answer.(watch.Interface); ok {
		response.Body = &eventStream{watcher: watcher}
		return response, nil
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// answer panics on a request that is not simulated.
func (c *cluster) answer(r *http.Request) (any, error) {
	if r.URL.Path == "/api/v1" {
		return metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "configmaps", Kind: configMapKind.Kind, Namespaced: true}}}, nil
	}
	in, path := collection{cluster: c}, strings.TrimPrefix(r.URL.Path, "/api/v1/")
	if below, ok := strings.CutPrefix(path, "namespaces/"); ok {
		in.namespace, path, _ = strings.Cut(below, "/")
	}
	resource, name, _ := strings.Cut(path, "/")
	in.resource = resource

	ctx, query := r.Context(), r.URL.Query()
	options := metav1.ListOptions{
		LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector"), ResourceVersion: query.Get("resourceVersion"),
	}
	switch {
	case resource != "configmaps":
	case r.Method == http.MethodGet && name != "":
		return in.Get(ctx, name, metav1.GetOptions{})
	case r.Method == http.MethodGet && query.Has("watch"):
		return in.Watch(ctx, options)
	case r.Method == http.MethodGet:
		return in.List(ctx, options)
	case r.Header.Get("Content-Type") == string(types.ApplyPatchType):
		var body unstructured.Unstructured
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			return nil, err
		}
		return in.Apply(ctx, name, &body, metav1.ApplyOptions{FieldManager: query.Get("fieldManager"), Force: query.Get("force") == "true"})
	}
	panic(fmt.Sprintf("%s %s is not simulated", r.Method, r.URL))
}

// eventStream is the body of the response to a watch.
type eventStream struct {
	watcher watch.Interface
	unread  bytes.Buffer
}

func (s *eventStream) Read(p []byte) (int, error) {
	if s.unread.Len() == 0 {
		event, open := <-s.watcher.ResultChan()
		if !open {
			return 0, io.EOF
		}
		if err := json.NewEncoder(&s.unread).Encode(map[string]any{"type": event.Type, "object": event.Object}); err != nil {
			return 0, err
		}
	}
	return s.unread.Read(p)
}

func (s *eventStream) Close() error {
	s.watcher.Stop()
	return nil
}
