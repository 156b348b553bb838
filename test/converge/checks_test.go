package converge_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

type check func(converge.Report) bool

func converged(r converge.Report) bool { return r.Current && !r.Drifted && r.Problem == nil }
func drifted(r converge.Report) bool   { return r.Drifted }
func removed(r converge.Report) bool   { return r.Removed && r.Problem == nil }

func shows(text string) check {
	return func(r converge.Report) bool { return bytes.Contains(r.Live, []byte(text)) }
}

func driftAt(path string) check {
	return func(r converge.Report) bool {
		return slices.ContainsFunc(r.Drift, func(d converge.Drift) bool { return d.Path == path })
	}
}

func says(message string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(message, word) })
}

func problem(reason converge.Reason, words ...string) check {
	return func(r converge.Report) bool {
		return r.Problem != nil && r.Problem.Reason == reason && says(r.Problem.Message, words)
	}
}

func health(state converge.HealthState, words ...string) check {
	return func(r converge.Report) bool { return r.Health.State == state && says(r.Health.Message, words) }
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(converge.Drift{}, "Time"), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// has fails unless the field prints as want does now.
func (r *rig) has(ref testenv.Ref, path string, want any) {
	r.t.Helper()
	equal(r.t, ref.String()+" "+path, r.Get(r.t, ref).Str(path), fmt.Sprint(want))
}

// request is one that an engine made.
type request struct {
	method, path        string
	watch, open, agents bool
}

type recorder struct {
	rig    *rig
	next   http.RoundTripper
	agents bool
}

func (rec *recorder) WrappedRoundTripper() http.RoundTripper { return rec.next }

func (rec *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r, i := rec.rig, 0
	r.locked(func() {
		i = len(r.requests)
		r.requests = append(r.requests, request{req.Method, req.URL.Path, req.URL.Query().Has("watch"), true, rec.agents})
	})
	closed := sync.OnceFunc(func() { r.locked(func() { r.requests[i].open = false }) })
	var conflict bool
	if r.locked(func() { conflict = r.conflicts != nil && r.conflicts(req) }); conflict {
		return &http.Response{StatusCode: http.StatusConflict, Header: http.Header{"Content-Type": {"application/json"}}, Body: body{
			io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Conflict", "code": 409}`)), closed,
		}}, nil
	}
	response, err := rec.next.RoundTrip(req)
	if err != nil {
		closed()
		return nil, err
	}
	var answered func(*http.Request)
	if r.locked(func() { answered = r.answered }); answered != nil {
		answered(req)
	}
	response.Body = body{response.Body, closed}
	return response, nil
}

type body struct {
	io.ReadCloser
	closed func()
}

func (b body) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}

func (r *rig) made(keep func(request) bool) (lines []string) {
	r.locked(func() {
		for _, req := range r.requests {
			if keep(req) {
				lines = append(lines, req.method+" "+req.path)
			}
		}
	})
	return lines
}

func (r *rig) writes() int {
	return len(r.made(func(q request) bool { return q.method != http.MethodGet }))
}

// waitWatches waits until the applying engine has this many watches open.
func (r *rig) waitWatches(want int) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		open := r.made(func(q request) bool { return q.watch && q.open && !q.agents })
		return testenv.Expect(len(open) == want, "the open watches are %v, want %d", open, want)
	})
}

func configMap(name, data string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS}, data: {` + data + `}}`
}

// deployment takes more fields of its spec and of its container.
func deployment(spec, container string) string {
	return workload("Deployment", spec, container)
}

func workload(kind, spec, container string) string {
	return `{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: web, namespace: $NS}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, ` + container + `}]}}, ` + spec + `}}`
}

// widgets is a schemaless CRD in a group of the test's own.
const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func widget(version, spec string) string {
	return `{apiVersion: $NS.example.com/` + version + `, kind: Widget, metadata: {name: w, namespace: $NS}, spec: {` + spec + `}}`
}
