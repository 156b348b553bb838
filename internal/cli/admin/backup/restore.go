package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

const (
	concurrentWrites = 8
	servedTimeout    = 2 * time.Minute
	servedInterval   = 100 * time.Millisecond
)

// RestoreOptions loosen a restore's checks.
type RestoreOptions struct {
	// Merge allows a cluster that has state of its own.
	Merge bool
	// KeepGoing starts a stage even if part of an earlier one failed.
	KeepGoing bool
	// Progress is called before each stage.
	Progress func(stage string, resources int)
}

// A Result says what became of a backup's resources.
type Result struct {
	Created int `json:"created"`
	// Existing counts those that the cluster had, and that were left as they are.
	Existing int `json:"existing"`
	// Revived names those that were being deleted when the backup was taken.
	Revived []string `json:"revived,omitempty"`
	Failed  []string `json:"failed,omitempty"`
}

// Restore creates the resources that the cluster lacks. It overwrites and deletes none, so it can be
// run again. A hub may be running there.
func (b *Backup) Restore(ctx context.Context, hub client.Client, o RestoreOptions) (Result, error) {
	var result Result
	if err := b.checkTarget(ctx, hub, o); err != nil {
		return result, err
	}
	for s, resources := range groupByStage(b.Resources) {
		if len(resources) == 0 {
			continue
		}
		o.Progress(stageNames[s], len(resources))
		result.restoreAll(ctx, hub, resources)
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		if len(result.Failed) > 0 && !o.KeepGoing {
			return result, fmt.Errorf("stopped after the %s: put right what failed and run it again, or go on with --keep-going", stageNames[s])
		}
		if stage(s) == stageKinds {
			if err := b.createMarker(ctx, hub); err != nil {
				return result, err
			}
		}
	}
	if len(result.Failed) > 0 {
		return result, errors.Join(errors.New("not everything was restored"), b.deleteMarker(ctx, hub))
	}
	return result, b.deleteMarker(ctx, hub)
}

// checkTarget refuses, before anything is written, a cluster that is in use or lacks a kind.
func (b *Backup) checkTarget(ctx context.Context, hub client.Client, o RestoreOptions) error {
	begun, err := unfinishedRestore(ctx, hub, b.Namespace)
	if err != nil {
		return err
	}
	if !o.Merge && begun != b.identity() {
		if err := checkEmpty(ctx, hub); err != nil {
			return err
		}
	}
	if o.KeepGoing {
		return nil
	}
	known := map[schema.GroupKind]bool{}
	for _, u := range b.Resources {
		if idOf(u).GroupKind == crdKind.GroupKind() {
			known[definedKind(u)] = true
		}
	}
	for _, u := range b.Resources {
		if kind := u.GroupVersionKind(); !known[kind.GroupKind()] {
			if _, err := hub.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
				return fmt.Errorf("%s needs a kind that neither the backup nor the cluster has, so install that first: %w", idOf(u), err)
			}
			known[kind.GroupKind()] = true
		}
	}
	return nil
}

func checkEmpty(ctx context.Context, hub client.Reader) error {
	for _, kind := range []schema.GroupVersionKind{xrdKind, objectv1.ObjectKind, providerConfigKind, environmentKind, sourceKind} {
		some := &unstructured.UnstructuredList{}
		some.SetGroupVersionKind(kind)
		if err := hub.List(ctx, some, client.Limit(1)); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("list %s: %w", kind.GroupKind(), err)
		}
		if len(some.Items) > 0 {
			return fmt.Errorf("the cluster is not empty: it has %s; --merge adds what it lacks, which brings back whatever was deleted since the backup", idOf(&some.Items[0]))
		}
	}
	return nil
}

func definedKind(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: field.Text(crd.Object, "spec", "group"), Kind: field.Text(crd.Object, "spec", "names", "kind")}
}

func (r *Result) restoreAll(ctx context.Context, hub client.Client, resources []*unstructured.Unstructured) {
	var (
		mu      sync.Mutex
		writers errgroup.Group
	)
	writers.SetLimit(concurrentWrites)
	for _, u := range resources {
		writers.Go(func() error {
			created, err := create(ctx, hub, u)
			if xcrd.Excusable(err, nil) {
				created, err = createAtHubOnlyVersion(ctx, hub, u, err)
			}
			if err == nil && idOf(u).GroupKind == crdKind.GroupKind() {
				err = awaitServed(ctx, hub, u)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case ctx.Err() != nil:
			case err != nil:
				r.Failed = append(r.Failed, fmt.Sprintf("%s: %v", idOf(u), err))
			case created:
				r.Created++
			default:
				r.Existing++
			}
			if err == nil && u.GetDeletionTimestamp() != nil {
				r.Revived = append(r.Revived, idOf(u).String())
			}
			return nil
		})
	}
	_ = writers.Wait() // Failures are in r.
	slices.Sort(r.Failed)
	slices.Sort(r.Revived)
}

// awaitServed waits until discovery has each version that the CRD serves.
func awaitServed(ctx context.Context, hub client.Client, crd *unstructured.Unstructured) error {
	kind := definedKind(crd)
	var missing error
	err := wait.PollUntilContextTimeout(ctx, servedInterval, servedTimeout, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(field.List(crd.Object, "spec", "versions"), func(version any) bool {
			if missing = nil; field.Get(version, "served") == true {
				_, missing = hub.RESTMapper().RESTMapping(kind, field.Text(version, "name"))
			}
			return missing != nil
		}), nil
	})
	if err != nil {
		return fmt.Errorf("wait for it to be served: %w", errors.Join(missing, err))
	}
	return nil
}
