package fence

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

// A Checker checks what one subject may do, during one reconcile. A subject that is not fenced has
// the zero team, and may do anything.
type Checker struct{ access }

// CheckerFor finds out whose a resource is. An error means that the resource may change nothing for now.
func (f *Fence) CheckerFor(ctx context.Context, ref lineage.Ref, subject metav1.Object) (*Checker, error) {
	hub := cacheReader{fence: f, subject: ref.ID()}
	hub.wakeOn(snapshotID)
	s, err := f.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return newChecker(ctx, hub, s, ref, subject)
}

func newChecker(ctx context.Context, hub reader, s *snapshot, ref lineage.Ref, subject metav1.Object) (*Checker, error) {
	p := &Checker{access{subject: ref.ID(), hub: hub}}
	if !s.active && subject.GetAnnotations()[AnnotationEnvironment] == "" {
		return p, nil
	}
	var o owner
	err := p.check(func(a access) (err error) {
		o, err = findOwner(ctx, a.hub, p.subject, ref, subject)
		return err
	})
	if err != nil {
		return nil, err
	}
	if o.administrator {
		return p, nil
	}
	if p.team, err = teamOf(s, o); err != nil {
		if o.lastEnvironment != "" {
			hub.wakeOn(o.top) // Removing its annotation may end the refusal.
		}
		return nil, err
	}
	return p, nil
}

// Fenced reports whether the subject belongs to a team's namespace, on a hub whose fence is Active.
func (p *Checker) Fenced() bool { return p.team.namespace != "" }

// Namespace is the one that a fenced subject belongs to, or is empty.
func (p *Checker) Namespace() string { return p.team.namespace }

// Environment names the Environment of that namespace, or is empty.
func (p *Checker) Environment() string { return p.team.environmentName() }

// CheckSpoke checks that the subject may reach a spoke.
func (p *Checker) CheckSpoke(ctx context.Context, name string) error {
	if !p.Fenced() {
		return nil
	}
	return p.useConfig(ctx, lineage.Ref{GroupVersionKind: spokeKind, Name: name})
}

// CheckClaim checks that the subject may compose a claim in a namespace.
func (p *Checker) CheckClaim(namespace string) error { return p.team.composeClaimIn(namespace) }

// CheckRead checks that the subject may copy from a resource on the hub. It waits for one that does not exist.
func (p *Checker) CheckRead(ctx context.Context, ref lineage.Ref) error {
	return p.may("read", ref, func(a access) error { return a.read(ctx, ref) })
}

// CheckCompose checks that the subject, a composite, may create or change a resource.
func (p *Checker) CheckCompose(ctx context.Context, u *unstructured.Unstructured) error {
	if !p.Fenced() {
		return nil
	}
	if protected, named := protectedBy(u); named {
		return p.CheckProtect(ctx, protected)
	}
	return p.check(func(a access) error { return a.compose(ctx, u) })
}

// CheckProtect checks that the subject may keep a resource from being deleted. It waits for one that does not exist.
func (p *Checker) CheckProtect(ctx context.Context, ref lineage.Ref) error {
	return p.may("protect", ref, func(a access) error { return a.protect(ctx, ref) })
}

// CheckWriteSecret checks that the subject may write a connection secret.
func (p *Checker) CheckWriteSecret(ctx context.Context, namespace, name string) error {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	return p.may("write", secretID(key), func(a access) error { return a.useSecret(ctx, key, publishing) })
}

// may checks a rule for a fenced subject, and says in the error what the subject may not do.
func (p *Checker) may(verb string, target fmt.Stringer, rule func(access) error) error {
	if !p.Fenced() {
		return nil
	}
	if err := p.check(rule); err != nil {
		return fmt.Errorf("may not %s %s: %w", verb, target, err)
	}
	return nil
}

// check runs a rule, and runs a failed one again while recording what it reads. So a subject that
// passed is not woken by every change to its ancestors, and one that failed misses no change.
func (p *Checker) check(rule func(access) error) error {
	if rule(p.access) == nil {
		return nil
	}
	return rule(access{p.subject, p.team, p.hub.recording()})
}
