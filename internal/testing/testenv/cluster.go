package testenv

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/sandbox"
)

// A Cluster is a running cluster, reached as its administrator. The sandbox's cluster gives it
// Name, Address, Kubeconfig, Config, Stop, Start and Wipe.
type Cluster struct {
	*sandbox.Cluster
	*API

	env *Env
}

func newCluster(t TB, e *Env, c *sandbox.Cluster) *Cluster {
	t.Helper()
	kinds := runtime.NewScheme()
	must(t, scheme.AddToScheme(kinds))
	cfg := c.Config()
	cfg.WarningHandler = rest.NoWarnings{}
	live, err := client.NewWithWatch(cfg, client.Options{Scheme: kinds, FieldOwner: FieldManager})
	must(t, err)
	return &Cluster{Cluster: c, API: &API{Client: live, cluster: c.Name}, env: e}
}

// NewNamespace makes a namespace with a unique name in this cluster and in any others.
func (c *Cluster) NewNamespace(t TB, others ...*Cluster) string {
	t.Helper()
	name := Name(t)
	for _, cluster := range append([]*Cluster{c}, others...) {
		must(t, cluster.applyOne(Namespace.Named(name).stub()))
	}
	return name
}
