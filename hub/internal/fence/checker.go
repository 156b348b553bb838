package fence

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

// A Checker checks what one subject may do, during one reconcile. A subject that is not fenced may do anything.
type Checker struct {
	subject lineage.ID
	// team is zero if the subject is not fenced.
	team team
	hub  reader
}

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
	p := &Checker{subject: ref.ID(), hub: hub}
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
	return access{p.subject, p.team, p.hub}.useConfig(ctx, lineage.Ref{GroupVersionKind: spokeKind, Name: name})
}

// CheckClaim checks that the subject may compose a claim in a namespace.
func (p *Checker) CheckClaim(namespace string) error { return p.team.composeClaimIn(namespace) }

// CheckRead checks that the subject may copy from a resource on the hub. It waits for one that does not exist.
func (p *Checker) CheckRead(ctx context.Context, ref lineage.Ref) error {
	if !p.Fenced() {
		return nil
	}
	if err := p.check(func(a access) error { return a.read(ctx, ref) }); err != nil {
		return fmt.Errorf("may not read %s: %w", ref, err)
	}
	return nil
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
	if !p.Fenced() {
		return nil
	}
	if err := p.check(func(a access) error { return a.protect(ctx, ref) }); err != nil {
		return fmt.Errorf("may not protect %s: %w", ref, err)
	}
	return nil
}

// CheckWriteSecret checks that the subject may write a connection secret.
func (p *Checker) CheckWriteSecret(ctx context.Context, namespace, name string) error {
	if !p.Fenced() {
		return nil
	}
	key := types.NamespacedName{Namespace: namespace, Name: name}
	if err := p.check(func(a access) error { return a.useSecret(ctx, key, publishing) }); err != nil {
		return fmt.Errorf("may not write Secret %s: %w", key, err)
	}
	return nil
}

// check runs a rule, and runs a failed one again while recording what it reads. So a subject that
// passed is not woken by every change to its ancestors, and one that failed misses no change.
func (p *Checker) check(rule func(access) error) error {
	if rule(access{p.subject, p.team, p.hub}) == nil {
		return nil
	}
	return rule(access{p.subject, p.team, p.hub.recording()})
}
