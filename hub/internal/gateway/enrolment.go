package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

var (
	errCAGone   = status.Error(codes.Unauthenticated, "the certificate's CA has been removed from the hub")
	errTryLater = status.Error(codes.Unavailable, "the hub cannot use its own records at present; its log says why")
)

// watchEnrolments revokes the agent of a removed spoke, and has open streams checked again.
func (g *gateway) watchEnrolments() error {
	return builder.ControllerManagedBy(g.host.Manager).Named("agent-enrolment").
		For(&kubernetesv1alpha1.ProviderConfig{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			if secret, ok := o.(*corev1.Secret); ok && g.owns(secret, enrolment.Label) {
				if record, err := enrolment.Parse(secret); err == nil {
					return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: record.Spoke}}}
				}
			}
			return nil
		})).
		Complete(reconcile.Func(g.reconcileEnrolment))
}

func (g *gateway) reconcileEnrolment(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	g.audit.spoke(request.Name)
	record, err := g.record(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if record.Agent == nil {
		agentExpiry.DeleteLabelValues(request.Name)
	} else {
		agentExpiry.WithLabelValues(request.Name).Set(float64(record.Agent.Expires.Unix()))
	}
	return reconcile.Result{}, nil
}

// record returns a spoke's record, in step with its ProviderConfig. It makes no request if the
// cache shows them to be.
func (g *gateway) record(ctx context.Context, spoke string) (*enrolment.Record, error) {
	record, err := g.cached.Get(ctx, spoke)
	if err != nil {
		return nil, err
	}
	uid, err := providerConfigUID(ctx, g.cached.Reader, spoke)
	if err != nil || record.Settled(uid) {
		return record, err
	}
	return g.liveRecord(ctx, spoke)
}

func (g *gateway) liveRecord(ctx context.Context, spoke string) (*enrolment.Record, error) {
	return g.live.Change(ctx, spoke, func(r *enrolment.Record) error {
		uid, err := providerConfigUID(ctx, g.live.Reader, spoke)
		if err == nil {
			r.Follow(uid)
		}
		return err
	})
}

// admit returns the status that a caller is refused with, if it is.
func (g *gateway) admit(ctx context.Context, who caller) error {
	if g.authorities().Find(who.ca) == nil {
		return errCAGone
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	record, err := g.record(ctx, who.Spoke)
	if err == nil && errors.Is(record.Admit(who.Enrolment), enrolment.ErrUnknownAgent) {
		record, err = g.liveRecord(ctx, who.Spoke) // it may have joined a moment ago
	}
	if err == nil {
		err = record.Admit(who.Enrolment)
	}
	return g.verdict(who, err)
}

// verdict turns an error from the roster into a status.
func (g *gateway) verdict(who caller, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, enrolment.ErrRevoked):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, enrolment.ErrUnknownAgent):
		return status.Error(codes.Unauthenticated, err.Error())
	case !errors.Is(err, context.Canceled):
		g.log.Error(err, "Cannot use an agent's enrolment", "spoke", who.Spoke)
	}
	return errTryLater
}

// providerConfigUID is empty for a spoke that does not exist.
func providerConfigUID(ctx context.Context, c client.Reader, spoke string) (types.UID, error) {
	var config kubernetesv1alpha1.ProviderConfig
	if err := c.Get(ctx, client.ObjectKey{Name: spoke}, &config); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("get ProviderConfig %s: %w", spoke, err)
	}
	return config.UID, nil
}

// audit tells open streams when their right to exist may have changed.
type audit struct {
	mu      sync.Mutex
	streams map[string]map[chan struct{}]bool
}

func (a *audit) subscribe(spoke string) (changed <-chan struct{}, cancel func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.streams == nil {
		a.streams = map[string]map[chan struct{}]bool{}
	}
	if a.streams[spoke] == nil {
		a.streams[spoke] = map[chan struct{}]bool{}
	}
	c := make(chan struct{}, 1)
	a.streams[spoke][c] = true
	return c, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if delete(a.streams[spoke], c); len(a.streams[spoke]) == 0 {
			delete(a.streams, spoke)
		}
	}
}

func (a *audit) spoke(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	notify(a.streams[name])
}

func (a *audit) all() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, streams := range a.streams {
		notify(streams)
	}
}

func notify(streams map[chan struct{}]bool) {
	for c := range streams {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
