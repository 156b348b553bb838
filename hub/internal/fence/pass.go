package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// A Pass holds what is known of one Object's or composite's descent, for one reconciliation.
// It is not safe for concurrent use.
type Pass struct {
	fence   *Fence
	subject lineage.ID
	*snapshot
	// recording makes each read wake the subject when it changes.
	recording bool

	// namespace is the claim's. It is empty if the subject is not fenced.
	namespace string
	// environment is nil for a claim in no Environment.
	environment *fleetv1alpha1.Environment
}

// Pass traces a resource to its claim. An error means that it may change nothing for now.
func (f *Fence) Pass(ctx context.Context, ref lineage.Ref, subject metav1.Object) (*Pass, error) {
	p := &Pass{fence: f, subject: ref.ID()}
	f.waiting.Add(p.subject, rules)
	var err error
	if p.snapshot, err = f.snapshot(ctx); err != nil {
		return nil, err
	}
	if !p.active && subject.GetAnnotations()[AnnotationEnvironment] == "" {
		return p, nil
	}
	var from origin
	if err := p.check(func() (err error) { from, err = p.trace(ctx, ref, subject); return err }); err != nil {
		return nil, err
	}
	if p.namespace = from.namespace; !p.Fenced() {
		return p, nil
	}
	if p.environment, err = p.environments.ForNamespace(p.namespace); err != nil {
		return nil, refuse("%v", err)
	}
	if p.environment == nil && from.environment != "" {
		p.fence.waiting.Add(p.subject, from.recordedOn)
		return nil, refuse("namespace %s has left Environment %s, so nothing more is changed: list it in an Environment again, or remove the annotation %s from %s",
			p.namespace, from.environment, AnnotationEnvironment, from.recordedOn)
	}
	return p, nil
}

// Fenced reports whether the subject descends from a claim on a hub whose fence is Active.
func (p *Pass) Fenced() bool { return p.namespace != "" }

// Namespace is that of a fenced subject's claim, or is empty.
func (p *Pass) Namespace() string { return p.namespace }

// Environment names the Environment of the subject's claim, or is empty.
func (p *Pass) Environment() string {
	if p.environment == nil {
		return ""
	}
	return p.environment.Name
}

// check runs a check, and runs a failed one again while recording what it read. So a subject that
// passed is not woken by every change to its ancestors, and one that failed misses none.
func (p *Pass) check(run func() error) error {
	if err := run(); err == nil {
		return nil
	}
	p.recording = true
	defer func() { p.recording = false }()
	return run()
}

// get returns nil for a resource that does not exist.
func (p *Pass) get(ctx context.Context, ref lineage.Ref) (*store.Item, error) {
	if p.recording {
		p.fence.waiting.Add(p.subject, ref.ID())
	}
	item, err := p.fence.resources.Get(ctx, ref)
	if errors.Is(err, watched.ErrNotServed) {
		return nil, nil
	}
	return item, err
}

// claims describes the subject's side of the fence, for a message.
func (p *Pass) claims() string {
	if p.environment == nil {
		return fmt.Sprintf("namespace %s is in no Environment", p.namespace)
	}
	return fmt.Sprintf("namespace %s is in Environment %s", p.namespace, p.environment.Name)
}

// foreign fails if something that has these Environments belongs to others alone.
func (p *Pass) foreign(what string, owners []string) error {
	if len(owners) == 0 || slices.Contains(owners, p.Environment()) {
		return nil
	}
	return refuse("%s belongs to Environment %s, and %s", what, strings.Join(owners, ", "), p.claims())
}
