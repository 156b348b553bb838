// Package host holds what the hub's controllers share.
package host

import (
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/identity"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/cluster"
)

// Host is handed to each controller's Setup.
type Host struct {
	Manager manager.Manager
	// Client reads the fixed kinds and Secrets from a cache, without managed fields. It reads
	// unstructured resources from the API server.
	Client client.Client
	// Reader reads from the API server.
	Reader client.Reader
	// Store caches claims, composites, Objects, and composed and referenced resources.
	Store *store.Store
	// Fleet links the hub to its spokes.
	Fleet *delivery.Fleet
	// Causes says why a holder is being deleted, Gates when it may prune, and Retained records what it keeps.
	Causes   *removal.Causes
	Gates    *removal.Gates
	Retained removal.Records
	// Targets knows which Objects want each resource on a spoke.
	Targets *target.Index
	// Cluster is the hub's own, for package contents to look into.
	Cluster *cluster.Client
	// IDs are those by which the hub knows what it delivered.
	IDs *identity.IDs
	// Events records what is out of the ordinary.
	Events events.EventRecorder
	// Namespace holds the hub's keys.
	Namespace string
}
