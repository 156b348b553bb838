package hubclient

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

const (
	// After each run, OnChange pauses pauseFactor times as long as the run took, so that one terminal
	// puts little load on a large and busy hub.
	pauseFactor = 4
	minPause    = 250 * time.Millisecond
)

// A watchTarget is a list that was read, and the options that watch it from there on.
type watchTarget struct {
	list    client.ObjectList
	options *client.ListOptions
}

// OnChange calls run, and again whenever something that it listed has changed, until ctx ends or
// run fails. It watches in between, and does not poll. Run must list from one goroutine.
func (h Client) OnChange(ctx context.Context, run func(Client) error) error {
	for {
		var read []watchTarget
		recording := h
		recording.WithWatch = interceptor.NewClient(h.WithWatch, interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				asked := (&client.ListOptions{}).ApplyOptions(options)
				err := c.List(ctx, list, options...)
				if err == nil && asked.Continue == "" {
					read = append(read, watchTarget{list, &client.ListOptions{
						Namespace: asked.Namespace, LabelSelector: asked.LabelSelector,
						Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()},
					}})
				}
				return err
			},
		})
		started := time.Now()
		if err := run(recording); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(minPause, pauseFactor*time.Since(started))):
		}
		if err := h.awaitChange(ctx, read); err != nil {
			return err
		}
	}
}

// awaitChange returns at the first event. A watch that ends counts as one, since it may have missed some.
func (h Client) awaitChange(ctx context.Context, read []watchTarget) error {
	watching, changed := context.WithCancel(ctx)
	defer changed()
	for _, l := range read {
		w, err := h.Watch(watching, l.list, l.options)
		if watching.Err() != nil || isNotFoundOrNotServed(err) {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("watch the hub: %w", err)
		}
		go func() {
			defer w.Stop()
			<-w.ResultChan()
			changed()
		}()
	}
	<-watching.Done()
	return ctx.Err()
}
