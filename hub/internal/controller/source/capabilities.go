package source

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/folder"
)

// discoveryLag is how long the API server gets to list a CRD's kind. It also makes one discovery serve a burst of CRDs.
const discoveryLag = time.Second

// hubCapabilities are the hub's version and APIs. They are read only for a chart that asks for them.
type hubCapabilities struct {
	discovery discovery.DiscoveryInterface
	// changed is called when the capabilities may have changed.
	changed func()
	settle  *time.Timer
	current atomic.Bool

	mu     sync.Mutex
	known  capabilities.Capabilities
	digest string
}

// crdChanged is called by one goroutine, for each event of a CRD.
func (h *hubCapabilities) crdChanged() {
	if h.settle != nil {
		h.settle.Reset(discoveryLag)
		return
	}
	h.settle = time.AfterFunc(discoveryLag, func() {
		h.current.Store(false)
		h.changed()
	})
}

// get returns the capabilities and their digest. It makes requests if afresh is set, or a CRD has changed.
func (h *hubCapabilities) get(afresh bool) (capabilities.Capabilities, string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if current := h.current.Swap(true); afresh || !current {
		found, err := capabilities.Discover(h.discovery, h.known)
		if err != nil {
			h.current.Store(false)
			return found, "", err
		}
		h.known, h.digest = found, digest(fmt.Append(nil, found))
	}
	return h.known, h.digest, nil
}

// differFrom reports whether the capabilities are known to have another digest now.
func (h *hubCapabilities) differFrom(digest string) bool {
	_, now, err := h.get(false)
	return err == nil && now != digest
}

// droppedCRDs names the CRDs that a Source has applied, and that a build does not have.
func droppedCRDs(ctx context.Context, hub client.Reader, source string, rev *revision) (names []string, _ error) {
	crds := &metav1.PartialObjectMetadataList{}
	crds.SetGroupVersionKind(apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	if err := hub.List(ctx, crds, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list CRDs: %w", err)
	}
	for i := range crds.Items {
		if crd := &crds.Items[i]; crd.Annotations[fleet.AnnotationSource] == source && !rev.hasCRD(crd.Name) {
			names = append(names, crd.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (r *revision) hasCRD(name string) bool { return r.has(folder.ID{GroupKind: kindCRD, Name: name}) }
