package claim

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/placement"
)

// A fleet reads Environments and spokes for all the claims of a kind. What it returns is shared, and
// must not be changed.
type fleet struct {
	cache client.Reader
	// lanes maps a namespace to its Environment's name, after a slash so that it is no namespace's.
	lanes atomic.Pointer[map[string]string]
	// version counts the changes of Environments' specs and of spokes.
	version atomic.Uint64

	mu sync.Mutex
	// sorted is nil until the spokes are next needed.
	sorted []placement.Spoke
}

func (f *fleet) environments(ctx context.Context) (fleetv1alpha1.Environments, error) {
	var list fleetv1alpha1.EnvironmentList
	if err := f.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Environments: %w", err)
	}
	if f.lanes.Load() == nil {
		lanes := map[string]string{}
		for i := range list.Items {
			for _, namespace := range list.Items[i].ClaimNamespaces() {
				lanes[namespace] = "/" + list.Items[i].Name
			}
		}
		f.lanes.Store(&lanes)
	}
	return list.Items, nil
}

// lane returns a claim's lane in the fair queue: its Environment, or its namespace if that is in none.
func (f *fleet) lane(key types.NamespacedName) string {
	if lanes := f.lanes.Load(); lanes != nil && (*lanes)[key.Namespace] != "" {
		return (*lanes)[key.Namespace]
	}
	return key.Namespace
}

func (f *fleet) environmentsChanged() {
	f.lanes.Store(nil)
	f.version.Add(1)
}

func (f *fleet) spokes(ctx context.Context) ([]placement.Spoke, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sorted == nil {
		var list kubernetesv1alpha1.ProviderConfigList
		if err := f.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list ProviderConfigs: %w", err)
		}
		f.sorted = placement.SpokesOf(list.Items)
	}
	return f.sorted, nil
}

func (f *fleet) spokesChanged() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sorted = nil
	f.version.Add(1)
}
