package fault_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A trap gets a tap's requests in place of the API server, which it reaches through forward.
type trap func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc)

// isWrite leaves out Events, on which nothing depends.
func isWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/events")
}

func isRequest(*http.Request) bool { return true }

// refuse answers the next few requests that match with err.
func refuse(times int, matches func(*http.Request) bool, err *apierrors.StatusError) (set trap, sprung func() bool) {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		if matches(r) && seen.Add(1) <= int64(times) {
			answer(w, err)
		} else {
			forward(w, r)
		}
	}, func() bool { return seen.Load() > 0 }
}

// afterWrite lets the n-th successful write through, calls then, and loses the reply. Writes pass
// one at a time, also where several taps share the trap, so that no other follows before then returns.
func afterWrite(n int, then func()) (set trap, sprung func() bool) {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
			if !isWrite(r) {
				forward(w, r)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			if r.Context().Err() != nil {
				hangUp()
			}
			reply := httptest.NewRecorder()
			forward(reply, r)
			if reply.Code < http.StatusMultipleChoices {
				if n--; n == 0 {
					then()
					hangUp()
				}
			}
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		}, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return n <= 0
		}
}
