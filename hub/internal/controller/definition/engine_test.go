package definition

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// startOne returns an engine with one controller for the XRD, and the channel on which it wakes XRDs.
func startOne(t *testing.T, xrd *v1.CompositeResourceDefinition, run func(context.Context, *v1.CompositeResourceDefinition) error) (*engine, <-chan string) {
	server := httptest.NewServer(http.NotFoundHandler()) // The store needs an address, and makes no request.
	t.Cleanup(server.Close)
	resources, err := store.New(&rest.Config{Host: server.URL}, server.Client(), nil)
	if err != nil {
		t.Fatal(err)
	}
	woken, c := make(chan string, 1), &controllers{xrd: xrd}
	c.ctx, c.cancel = context.WithCancelCause(t.Context())
	e := &engine{h: &host.Host{Store: resources}, wake: func(name string) { woken <- name }, byXRD: map[string]*controllers{xrd.Name: c}}
	e.start(c, compositeCRD(xrd), run)
	return e, woken
}

func TestOutdatedControllersHaveStoppedWhenEnsureGoesOn(t *testing.T) {
	var stopped atomic.Bool
	xrd := noteXRD(t)
	e, _ := startOne(t, xrd, func(ctx context.Context, _ *v1.CompositeResourceDefinition) error {
		<-ctx.Done()
		time.Sleep(10 * time.Millisecond) // A reconcile is still under way.
		stopped.Store(true)
		return nil
	})
	if err := e.ensure(servedKinds{xrd: xrd, composite: true}); err != nil || e.running(xrd.Name) == nil {
		t.Errorf("an unchanged XRD lost its controller: %v", err)
	}
	if err := e.ensure(servedKinds{xrd: xrd}); err != nil || !stopped.Load() || e.running(xrd.Name) != nil {
		t.Errorf("the controller still runs: %v", err)
	}
}

func TestAControllerThatFailsToStartIsReportedOnItsXRD(t *testing.T) {
	xrd := noteXRD(t)
	e, woken := startOne(t, xrd, func(context.Context, *v1.CompositeResourceDefinition) error { return errors.New("no watch") })
	<-woken
	if err := e.ensure(servedKinds{xrd: xrd, composite: true}); fmt.Sprint(err) != "start the XNote controller: no watch" || e.running(xrd.Name) != nil {
		t.Errorf("got %v", err)
	}
}
