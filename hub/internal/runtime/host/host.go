// Package host holds the clients, caches and indexes that the hub's controllers share. Package hub makes them.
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
	// Fleet delivers to the spokes, and holds their reports.
	Fleet *delivery.Fleet
	// Causes says why a holder is being deleted, Gates when it may prune, and Retained records what it keeps.
	Causes   *removal.Causes
	Gates    *removal.Gates
	Retained removal.Records
	// Targets knows which Objects want each resource on a spoke.
	Targets *target.Index
	// Cluster is a client for the hub's own cluster, with which package contents lists what a Namespace or CRD holds.
	Cluster *cluster.Client
	// IDs are the hub's IDs, which mark the resources that it delivers.
	IDs *identity.IDs
	// Events records what is out of the ordinary.
	Events events.EventRecorder
	// Namespace holds the hub's keys.
	Namespace string
}
