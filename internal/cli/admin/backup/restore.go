package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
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

// A stage is a set of resources that can be restored together. A hub may be running, so a resource
// that makes it act comes after everything that it then reads.
type stage int

const (
	stageKinds stage = iota
	stageSecrets
	stageSettings
	stageRules
	stageResources
	stageDefinitions
	stagePackages
	stageRetained
	stageSources
)

var stageNames = [...]string{
	stageKinds:       "namespaces and CRDs",
	stageSecrets:     "keys, Secrets and ConfigMaps",
	stageSettings:    "revisions, ProviderConfigs and other settings",
	stageRules:       "Compositions and Environments",
	stageResources:   "claims, composites and their resources",
	stageDefinitions: "XRDs",
	stagePackages:    "packages",
	stageRetained:    "RetainedResources",
	stageSources:     "Sources",
}

func stageOf(u *unstructured.Unstructured) stage {
	switch kind := idOf(u).GroupKind; {
	case kind == namespaceKind.GroupKind() || kind == crdKind.GroupKind():
		return stageKinds
	case kind == secretKind.GroupKind() || kind == configMapKind.GroupKind():
		return stageSecrets
	case kind == environmentKind.GroupKind() || kind == xpv1.GroupVersion.WithKind("Composition").GroupKind():
		return stageRules
	case kind == xrdKind.GroupKind():
		return stageDefinitions // Only now do the controllers of claims and composites start.
	case kind == retainedKind.GroupKind():
		return stageRetained // The record of a resource on the hub must find that resource.
	case kind == sourceKind.GroupKind():
		return stageSources
	case kind.Group == pkgv1.GroupVersion.Group && slices.Contains([]pkgv1.Kind{pkgv1.KindConfiguration, pkgv1.KindProvider, pkgv1.KindFunction}, pkgv1.Kind(kind.Kind)):
		return stagePackages
	case kind.Group == pkgv1.GroupVersion.Group || kind.Group == xpv1.GroupVersion.Group || strings.HasSuffix(kind.Kind, "ProviderConfig"):
		return stageSettings
	}
	return stageResources
}

func groupByStage(resources []*unstructured.Unstructured) (stages [len(stageNames)][]*unstructured.Unstructured) {
	for _, u := range resources {
		stages[stageOf(u)] = append(stages[stageOf(u)], u)
	}
	return stages
}

// The marker is a ConfigMap in the hub's namespace that lasts as long as a restore is unfinished. It
// distinguishes a cluster that this backup has partly filled from one that has state of its own.
const (
	markerName = "axle-restore"
	markerKey  = "backup"
)

func (b *Backup) identity() string { return b.Created.Format(time.RFC3339Nano) }

// unfinishedRestore returns the identity of the backup that is being restored, or "".
func unfinishedRestore(ctx context.Context, hub client.Reader, namespace string) (string, error) {
	var marker corev1.ConfigMap
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: markerName}, &marker); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("look for an unfinished restore: %w", err)
	}
	return marker.Data[markerKey], nil
}

func (b *Backup) createMarker(ctx context.Context, hub client.Writer) error {
	marker := corev1ac.ConfigMap(markerName, b.Namespace).WithData(map[string]string{markerKey: b.identity()})
	if err := hub.Apply(ctx, marker, client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
		return fmt.Errorf("record that the restore has begun: %w", err)
	}
	return nil
}

func (b *Backup) deleteMarker(ctx context.Context, hub client.Writer) error {
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: markerName}}
	if err := hub.Delete(ctx, marker); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("record that the restore has finished: %w", err)
	}
	return nil
}
