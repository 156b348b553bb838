package spoke

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// tryAfter tries a token on a server that refuses it so many times first.
func tryAfter(t *testing.T, refusals int64) error {
	t.Helper()
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) <= refusals {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	backoff := tokenBackoff
	backoff.Duration /= 1000
	return checkToken(t.Context(), &rest.Config{Host: server.URL}, "token", backoff)
}

func TestANewTokenMayBeRefusedAtFirstButNotForGood(t *testing.T) {
	if err := tryAfter(t, 2); err != nil {
		t.Errorf("a server whose cache lags gave %v", err)
	}
	if err := tryAfter(t, math.MaxInt64); err == nil || !strings.Contains(err.Error(), "--server") {
		t.Errorf("a login proxy gave %v, want advice to use --server", err)
	}
}
