package clusterinfo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
)

// errReplaced fails a request that was meant for the cluster which answered before.
var errReplaced = errors.New("the identity of the cluster at this address has changed")

// A Tracker knows which cluster answers at an address. Another cluster can answer only on a new
// connection, so the Tracker identifies the cluster before each one is used. That costs nothing at
// rest, and no request reaches another cluster before the Tracker's owner has been told.
type Tracker struct {
	config    *rest.Config
	transport http.RoundTripper
	conns     *connrotation.ConnectionTracker
	// checkClient has a transport of its own, whose connections need no check.
	checkClient *rest.RESTClient

	timeouts timeouts
	activity activity

	id atomic.Pointer[string]
	// checkBeforeWrite is set while a write must be preceded by a check, though its connection is an old one.
	checkBeforeWrite atomic.Bool

	// mu guards the rest, and is held while changed runs.
	mu sync.Mutex
	// known is the last identity that could be read, and epoch counts the times that it was replaced.
	known   string
	epoch   int
	changed func(id string)
}

// Track returns a Tracker for the address and credentials in cfg. known is the identity that was
// last seen there, if any. It makes no request.
func Track(cfg *rest.Config, known string) (*Tracker, error) {
	return track(cfg, known, defaultTimeouts)
}

func track(cfg *rest.Config, known string, limits timeouts) (*Tracker, error) {
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	t := &Tracker{conns: connrotation.NewConnectionTracker(), timeouts: limits, known: known, changed: func(string) {}}
	t.id.Store(new(""))

	cfg = rest.CopyConfig(cfg)
	if cfg.Proxy == nil {
		// The default, but naming it keeps the transports out of client-go's process-wide cache.
		cfg.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	checkConfig := dynamic.ConfigFor(cfg)
	checkConfig.QPS, checkConfig.NextProtos = -1, []string{"http/1.1"}
	checkConfig.ContentType, checkConfig.AcceptContentTypes = "application/json", "application/json"
	cfg.Dial, cfg.WrapTransport = t.dial, transport.Wrappers(limits.enablePings, cfg.WrapTransport)
	if t.transport, err = rest.TransportFor(cfg); err == nil {
		t.checkClient, err = rest.UnversionedRESTClientFor(checkConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("use the credentials: %w", err)
	}
	t.config = &rest.Config{Host: server.String(), Transport: t, UserAgent: cfg.UserAgent, QPS: -1, WarningHandler: cfg.WarningHandler}
	return t, nil
}

// Config returns a configuration whose requests go through the Tracker.
func (t *Tracker) Config() *rest.Config { return rest.CopyConfig(t.config) }

// ID returns the UID of the cluster's kube-system. It is empty until a request has been made, and
// while the credentials may not read it.
func (t *Tracker) ID() string { return *t.id.Load() }

// Notify calls changed with ID now, and whenever that changes. Requests to a new cluster wait until
// changed has returned, so it must cancel those that are not to be made, and must make none.
func (t *Tracker) Notify(changed func(id string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = changed
	changed(t.ID())
}

// Close ends the connections that are open.
func (t *Tracker) Close() { t.conns.CloseAll() }

// Check identifies the cluster now. It fails if there is no answer, or if the cluster was just replaced.
func (t *Tracker) Check(ctx context.Context) error {
	t.mu.Lock()
	epoch := t.epoch
	t.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, t.timeouts.check)
	defer cancel()
	utilnet.CloseIdleConnectionsFor(t.checkClient.Client.Transport) // A check that timed out may have left one.
	id, err := identify(ctx, t.checkClient)

	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case epoch != t.epoch:
		return errReplaced
	case err != nil && (t.known != "" || !errors.Is(err, errNoSystemNamespace)):
		return &checkError{err}
	}
	return t.record(id)
}

// record takes the result of a check, with the lock held.
func (t *Tracker) record(id string) error {
	replaced := id != "" && t.known != "" && id != t.known
	// A wiped cluster forbids the read too, until it is given its roles.
	t.checkBeforeWrite.Store(id == "" && t.known != "")
	t.known = cmp.Or(id, t.known)
	if *t.id.Swap(&id) != id {
		t.changed(id)
	}
	if !replaced {
		return nil
	}
	t.epoch++
	t.conns.CloseAll()
	return errReplaced
}

func (t *Tracker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn = t.conns.Track(t.activity.monitor(conn))
	if err := t.Check(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// RoundTrip covers a proxy that keeps the connection while the cluster behind it is replaced: the
// errors that it answers with meanwhile make the next write wait for a check.
func (t *Tracker) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && t.checkBeforeWrite.Load() {
		if err := t.Check(request.Context()); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
	}
	response, err := t.transport.RoundTrip(request)
	if err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode >= http.StatusBadGateway) {
		t.checkBeforeWrite.Store(true)
	}
	return response, err
}

// WrappedRoundTripper lets a client close its idle connections.
func (t *Tracker) WrappedRoundTripper() http.RoundTripper { return t.transport }

// A checkError is why the cluster could not be identified. Its status must not pass for the answer
// to the request that waited, unless that would have got the same.
type checkError struct{ cause error }

func (e *checkError) Error() string {
	if apierrors.IsUnauthorized(e.cause) {
		return credentialsRefused(e.cause).Error()
	}
	return withoutLocalPort(e.cause).Error()
}

func (e *checkError) Unwrap() error {
	if apierrors.IsUnauthorized(e.cause) {
		return e.cause
	}
	return nil
}

const namespacesPath = "/api/v1/namespaces"

// errNoSystemNamespace is the answer of an API server that has only just started on empty storage.
var errNoSystemNamespace = errors.New("the cluster has no namespace kube-system")

// identify returns the UID of kube-system, or "" if the credentials may neither get nor list it.
// Each request has a connection to itself: one that is open already may lead to an earlier cluster.
func identify(ctx context.Context, client rest.Interface) (string, error) {
	get := func(path ...string) *rest.Request {
		return client.Get().AbsPath(path...).SetHeader("Connection", "close").MaxRetries(0)
	}
	id, err := readUID(ctx, get(namespacesPath, metav1.NamespaceSystem))
	if !apierrors.IsForbidden(err) {
		return id, err
	}
	// An API server forbids everything until it has loaded its roles. Once it serves /api, it has.
	if err := get("/api").Do(ctx).Error(); err != nil {
		return "", err
	}
	id, err = readUID(ctx, get(namespacesPath, metav1.NamespaceSystem))
	if apierrors.IsForbidden(err) {
		id, err = readUID(ctx, get(namespacesPath).Param("fieldSelector", "metadata.name="+metav1.NamespaceSystem))
	}
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	return id, err
}

// readUID takes the UID from an answer that is a Namespace, or a list of one.
func readUID(ctx context.Context, request *rest.Request) (string, error) {
	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return "", errNoSystemNamespace
	} else if err != nil {
		return "", err
	}
	body, _ := result.Raw() // Its error has been returned.
	var answer struct {
		metav1.PartialObjectMetadata
		Items []metav1.PartialObjectMetadata `json:"items"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return "", fmt.Errorf("read the namespace kube-system: %w", err)
	}
	for _, namespace := range append(answer.Items, answer.PartialObjectMetadata) {
		if namespace.Name == metav1.NamespaceSystem {
			return string(namespace.UID), nil
		}
	}
	return "", errNoSystemNamespace
}
