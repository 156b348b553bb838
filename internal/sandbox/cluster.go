package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// controllers are those that have work in a cluster with no network, no storage and a node that
// sends no heartbeat.
var controllers = []string{
	"garbagecollector", "namespace", "resourcequota", "clusterrole-aggregation",
	"serviceaccount", "serviceaccount-token", "root-ca-cert-publisher",
	"deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "ttl-after-finished",
	"disruption", "pvc-protection", "pv-protection",
}

// Spec describes a cluster.
type Spec struct {
	Name string
	// Controllers adds kube-controller-manager and the simulated kubelet. Without them nothing
	// collects garbage, finishes deleting a namespace, binds a volume claim or gives a Deployment a status.
	Controllers bool
	// APIServerFlags follow the sandbox's own, and so override them.
	APIServerFlags []string
}

// A Cluster keeps its address and credentials for as long as its sandbox lasts.
type Cluster struct {
	Name string
	// Address is the API server's host and port.
	Address string
	// Kubeconfig is the path of an administrator's kubeconfig, which refers to no other file.
	Kubeconfig string

	spec           Spec
	dir            string
	servers        Servers
	etcd           *etcd
	config         *rest.Config
	releaseAddress func()

	mu      sync.Mutex
	running []func() // how to stop each part, in the order in which they started
}

func newCluster(spec Spec, dir string, servers Servers, store *etcd) (*Cluster, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	admin, err := writePKI(spec.Name, dir)
	if err != nil {
		return nil, err
	}

	c := &Cluster{Name: spec.Name, Kubeconfig: filepath.Join(dir, "kubeconfig"), spec: spec, dir: dir, servers: servers, etcd: store}
	if c.Address, c.releaseAddress, err = ReserveAddress(); err != nil {
		return nil, err
	}
	c.config = &rest.Config{Host: "https://" + c.Address, TLSClientConfig: admin, QPS: -1}
	if err := clientcmd.WriteToFile(Kubeconfig(c.Name, c.config), c.Kubeconfig); err != nil {
		c.releaseAddress()
		return nil, err
	}
	return c, nil
}

// Kubeconfig puts cfg's address, certificates and token into a kubeconfig with one context.
func Kubeconfig(name string, cfg *rest.Config) clientcmdapi.Config {
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData, Token: cfg.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}

// Config returns a copy of an administrator's client configuration, with no rate limit.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Start starts a stopped cluster with what it had stored, and waits until it is ready.
func (c *Cluster) Start(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) > 0 {
		return nil
	}
	if err := c.start(ctx); err != nil {
		c.stop()
		return fmt.Errorf("start cluster %s: %w", c.Name, err)
	}
	return nil
}

func (c *Cluster) start(ctx context.Context) error {
	// The second address answers once the namespace "default" exists, which /readyz does not await.
	if err := c.launch(ctx, c.servers.APIServer, c.apiServerFlags(), "/readyz", "/api/v1/namespaces/default"); err != nil {
		return err
	}
	if !c.spec.Controllers {
		return nil
	}
	stopKubelet, err := startKubelet(ctx, c.Name, c.Config())
	if err != nil {
		return err
	}
	c.running = append(c.running, stopKubelet)
	return c.launch(ctx, c.servers.ControllerManager, c.controllerManagerFlags(), "/api/v1/namespaces/default/serviceaccounts/default")
}

// launch starts a server and waits until the API answers at each path.
func (c *Cluster) launch(ctx context.Context, program string, flags []string, paths ...string) error {
	client, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return err
	}
	cmd := exec.Command(program, flags...)
	cmd.Dir, cmd.Env = c.dir, c.servers.Env
	p, err := StartProcess(cmd, filepath.Join(c.dir, filepath.Base(program)+".log"))
	if err != nil {
		return err
	}
	c.running = append(c.running, p.Kill)
	for _, path := range paths {
		if err := p.WaitOK(ctx, client, c.config.Host+path); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends the cluster's servers as a power cut would. What they stored stays.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop()
}

func (c *Cluster) stop() {
	for _, stop := range slices.Backward(c.running) {
		stop()
	}
	c.running = nil
}

// Wipe stops the cluster, destroys all that it stored, and starts it empty.
func (c *Cluster) Wipe(ctx context.Context) error {
	c.Stop()
	if err := c.etcd.deleteUnder(ctx, c.etcdPrefix()); err != nil {
		return fmt.Errorf("wipe cluster %s: %w", c.Name, err)
	}
	return c.Start(ctx)
}

func (c *Cluster) etcdPrefix() string { return "/" + c.Name }

func (c *Cluster) apiServerFlags() []string {
	_, port, _ := net.SplitHostPort(c.Address)
	// No controller would lift a new node's taint or, in a bare cluster, make ServiceAccounts.
	unadmitted := "TaintNodesByCondition"
	if !c.spec.Controllers {
		unadmitted += ",ServiceAccount"
	}
	return append([]string{
		"--etcd-servers=" + c.etcd.url,
		"--etcd-prefix=" + c.etcdPrefix(),
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=tls.crt",
		"--tls-private-key-file=tls.key",
		"--client-ca-file=ca.crt",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=tokens.key",
		"--service-account-signing-key-file=tokens.key",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--disable-admission-plugins=" + unadmitted,
		"--allow-privileged",
	}, c.spec.APIServerFlags...)
}

func (c *Cluster) controllerManagerFlags() []string {
	return []string{
		"--kubeconfig=kubeconfig",
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
		"--root-ca-file=ca.crt",
		"--service-account-private-key-file=tokens.key",
		"--controllers=" + strings.Join(controllers, ","),
	}
}
