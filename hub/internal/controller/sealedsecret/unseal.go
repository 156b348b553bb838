package sealedsecret

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/trust/redact"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

const (
	workers = 4
	// These bound when a conflict is tried again if no change arrives: admission can answer 409 too.
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

var sealedSecretKind = bitnami.GroupVersion.WithKind(bitnami.SealedSecretKind)

// unsealer keeps each SealedSecret's Secret in place.
type unsealer struct {
	client client.Client
	live   client.Reader
	ring   *keyring
	causes *removal.Causes
	// conflicts spaces out the attempts that are no errors yet, and so get no back-off from the controller.
	conflicts workqueue.TypedRateLimiter[client.ObjectKey]

	mu         sync.Mutex
	opened     map[client.ObjectKey]opened
	controlled map[client.ObjectKey]lastSecret
	failing    sets.Set[client.ObjectKey]
}

// opened remembers a result, because decrypting is slow.
type opened struct {
	from    inputs
	content content
	err     error
}

type inputs struct {
	keys       string
	uid        types.UID
	generation int64
	scope      sealing.Scope
}

func setupUnsealer(h *host.Host, ring *keyring) error {
	u := &unsealer{
		client: h.Client, live: h.Reader, ring: ring, causes: h.Causes,
		conflicts: workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](firstRetry, lastRetry),
		opened:    map[client.ObjectKey]opened{}, controlled: map[client.ObjectKey]lastSecret{}, failing: sets.New[client.ObjectKey](),
	}
	return ctrl.NewControllerManagedBy(h.Manager).Named("sealedsecret").
		For(&bitnami.SealedSecret{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(u.affectedBy)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(u)
}

// affectedBy maps a Secret to the SealedSecret of its name and, if it is a key, to them all.
func (u *unsealer) affectedBy(_ context.Context, secret client.Object) []ctrl.Request {
	u.mu.Lock()
	defer u.mu.Unlock()
	var requests []ctrl.Request
	name := client.ObjectKeyFromObject(secret)
	if _, known := u.opened[name]; known {
		requests = append(requests, ctrl.Request{NamespacedName: name})
	}
	if u.ring.isKey(secret) {
		for name := range u.opened {
			requests = append(requests, ctrl.Request{NamespacedName: name})
		}
	}
	return requests
}

func (u *unsealer) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	s := &bitnami.SealedSecret{}
	if err := u.client.Get(ctx, req.NamespacedName, s); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || s.DeletionTimestamp != nil {
		return u.reconcileDelete(ctx, req.NamespacedName)
	}

	err := u.unseal(ctx, s)
	if errors.Is(err, errNoKey) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return ctrl.Result{RequeueAfter: u.conflicts.When(req.NamespacedName)}, nil // the cache is behind
	}
	u.count(req.NamespacedName, err)
	next, lasting := statusFor(s, err)
	if !equality.Semantic.DeepEqual(s.Status, next) {
		s.Status = next
		if werr := u.client.Status().Update(ctx, s); apierrors.IsConflict(werr) {
			return ctrl.Result{RequeueAfter: u.conflicts.When(req.NamespacedName)}, nil
		} else if client.IgnoreNotFound(werr) != nil {
			return ctrl.Result{}, fmt.Errorf("write status: %w", werr)
		}
	}
	u.conflicts.Forget(req.NamespacedName)
	if lasting {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, err
}

func (u *unsealer) unseal(ctx context.Context, s *bitnami.SealedSecret) error {
	content, err := u.open(ctx, s)
	if err != nil {
		return err
	}
	existing := &corev1.Secret{}
	if err := u.client.Get(ctx, client.ObjectKeyFromObject(s), existing); apierrors.IsNotFound(err) {
		existing = nil
	} else if err != nil {
		return err
	}
	next, err := nextSecret(s, content, existing)
	if err == nil && existing != nil && metav1.IsControlledBy(next, s) {
		err = orphan.MayAdopt(ctx, u.live, sealedSecretKind, s, existing)
	}
	switch {
	case err != nil:
		return err
	case existing == nil:
		err = u.client.Create(ctx, next)
	case !equality.Semantic.DeepEqual(existing, next):
		err = u.client.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("write the Secret: %w", redact.Refusal("Secret", err))
	}
	if !metav1.IsControlledBy(next, s) {
		next = nil
	}
	u.remember(client.ObjectKeyFromObject(s), lastSecret{secret: next})
	return nil
}

func (u *unsealer) open(ctx context.Context, s *bitnami.SealedSecret) (content, error) {
	name := client.ObjectKeyFromObject(s)
	u.mu.Lock()
	last := u.opened[name]
	u.opened[name] = last // from here on, a change of the keys or the Secret is not missed
	u.mu.Unlock()

	keys, version, err := u.ring.load(ctx)
	if err != nil {
		return content{}, err
	}
	if len(keys) == 0 {
		return content{}, errNoKey
	}
	now := opened{from: inputs{version, s.UID, s.Generation, sealing.ScopeOf(s)}}
	if last.from == now.from {
		return last.content, last.err
	}
	var decrypted map[string][]byte
	if decrypted, now.err = keys.Open(s); now.err == nil {
		now.content, now.err = withTemplates(ctx, decrypted, s.Spec.Template.Data)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.opened[name] = now
	return now.content, now.err
}

func (u *unsealer) count(name client.ObjectKey, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil {
		u.failing.Insert(name)
	} else {
		u.failing.Delete(name)
	}
	failing.Set(float64(len(u.failing)))
}

func (u *unsealer) forget(name client.ObjectKey) {
	u.count(name, nil)
	u.conflicts.Forget(name)
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.opened, name)
	delete(u.controlled, name)
}
