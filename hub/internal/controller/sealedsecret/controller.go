package sealedsecret

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/trust/redact"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

const (
	workers = 4
	// A conflict is tried again after this back-off even if no event arrives, since admission can answer 409 too.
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
	// conflicts backs off after a conflict. Returning it to the controller would log it as an error.
	conflicts workqueue.TypedRateLimiter[client.ObjectKey]
	states    states
}

func setupUnsealer(h *host.Host, ring *keyring) error {
	u := &unsealer{
		client: h.Client, live: h.Reader, ring: ring, causes: h.Causes,
		conflicts: workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](firstRetry, lastRetry),
		states:    states{byName: map[client.ObjectKey]state{}},
	}
	return ctrl.NewControllerManagedBy(h.Manager).Named("sealedsecret").
		For(&bitnami.SealedSecret{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(u.affectedBy)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(u)
}

// affectedBy maps a Secret to the SealedSecret of its name and, if it is a key, to them all.
func (u *unsealer) affectedBy(_ context.Context, secret client.Object) []ctrl.Request {
	if u.ring.isKey(secret) {
		return u.states.requests()
	}
	name := client.ObjectKeyFromObject(secret)
	if _, known := u.states.get(name); known {
		return []ctrl.Request{{NamespacedName: name}}
	}
	return nil
}

// Reconcile implements reconcile.Reconciler.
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
	u.states.update(req.NamespacedName, func(st *state) { st.failing = err != nil })
	if next := statusFor(s, err, metav1.Now()); !equality.Semantic.DeepEqual(s.Status, next) {
		s.Status = next
		if werr := u.client.Status().Update(ctx, s); apierrors.IsConflict(werr) {
			return ctrl.Result{RequeueAfter: u.conflicts.When(req.NamespacedName)}, nil
		} else if client.IgnoreNotFound(werr) != nil {
			return ctrl.Result{}, fmt.Errorf("write status: %w", werr)
		}
	}
	u.conflicts.Forget(req.NamespacedName)
	if reasonFor(err) != keys.ReasonReconcileError {
		return ctrl.Result{}, nil // Only a change to the SealedSecret, its Secret or the keys can help, and those are watched.
	}
	return ctrl.Result{}, err
}

// unseal writes the Secret if it differs from what the SealedSecret gives.
func (u *unsealer) unseal(ctx context.Context, s *bitnami.SealedSecret) error {
	content, err := u.decrypt(ctx, s)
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
		err = orphan.CheckAdoption(ctx, u.live, sealedSecretKind, s, existing)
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
	u.states.update(client.ObjectKeyFromObject(s), func(st *state) { st.controlled, st.releasedAt = next, time.Time{} })
	return nil
}

// decrypt returns the Secret's data. It reuses the last result while its inputs are the same.
func (u *unsealer) decrypt(ctx context.Context, s *bitnami.SealedSecret) (content, error) {
	name := client.ObjectKeyFromObject(s)
	// Once the SealedSecret has a state, affectedBy misses no change of the keys or the Secret.
	var last decrypted
	u.states.update(name, func(st *state) { last = st.decrypted })

	active, version, err := u.ring.load(ctx)
	if err != nil {
		return content{}, err
	}
	if len(active) == 0 {
		return content{}, errNoKey
	}
	next := decrypted{from: inputs{version, s.UID, s.Generation, sealing.ScopeOf(s)}}
	if last.from == next.from {
		return last.content, last.err
	}
	var values map[string][]byte
	if values, next.err = active.Open(s); next.err == nil {
		next.content, next.err = withTemplates(ctx, values, s.Spec.Template.Data)
	}
	u.states.update(name, func(st *state) { st.decrypted = next })
	return next.content, next.err
}

// statusFor reports the outcome of unsealing.
func statusFor(s *bitnami.SealedSecret, err error, now metav1.Time) bitnami.SealedSecretStatus {
	synced := bitnami.Condition{
		Type: keys.Synced, Status: metav1.ConditionTrue, Reason: reasonFor(err),
		ObservedGeneration: s.Generation, LastTransitionTime: now,
	}
	if err != nil {
		synced.Status, synced.Message = metav1.ConditionFalse, err.Error()
	}
	for _, old := range s.Status.Conditions {
		if old.Type == synced.Type && old.Status == synced.Status {
			synced.LastTransitionTime = old.LastTransitionTime
		}
	}
	return bitnami.SealedSecretStatus{ObservedGeneration: s.Generation, Conditions: []bitnami.Condition{synced}}
}

func reasonFor(err error) string {
	switch {
	case err == nil:
		return keys.ReasonReconcileSuccess
	case errors.Is(err, sealing.ErrWrongName):
		return "WrongName"
	case errors.Is(err, sealing.ErrNoKey):
		return "NoMatchingKey"
	case errors.Is(err, sealing.ErrMalformed):
		return "Malformed"
	case errors.Is(err, errTemplate):
		return "TemplateFailed"
	case errors.Is(err, errNotOwned):
		return "SecretNotOwned"
	case apierrors.IsInvalid(err):
		return "SecretRefused"
	default:
		return keys.ReasonReconcileError
	}
}
