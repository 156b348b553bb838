package providerconfig

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

// rereadFiles is how often credentials in a file are read again: nothing announces their change.
const rereadFiles = 5 * time.Second

func (p *provider) reconcile(ctx context.Context, name string) (again time.Duration, _ error) {
	config := &spokev1.ProviderConfig{}
	if err := p.h.Client.Get(ctx, client.ObjectKey{Name: name}, config); apierrors.IsNotFound(err) {
		p.remove(name)
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	s := p.admit(ctx, config)
	if slices.Contains(s.replaced, config.ResourceVersion) {
		return 0, nil // The cache has yet to see our own write, and will say when it has.
	}
	s.replaced = nil

	p.declare(s, config)
	agent := p.h.Fleet.State(name)
	if config.Pull() {
		s.disconnect()
	} else {
		wanted := p.read(ctx, config)
		s.leaveToAgent(agent, meta.IsStatusConditionTrue(config.Status.Conditions, keys.AgentConnected))
		s.use(wanted)
		if wanted.fromFile {
			again = rereadFiles
		}
	}

	wanted := config.DeletionTimestamp == nil || p.users.any(name)
	if err := s.write(config, func() error { return p.setFinalizer(ctx, config, keys.FinalizerSpoke, wanted) }); err != nil || !wanted {
		return 0, client.IgnoreNotFound(err)
	}
	hub := s.observed()
	found, _ := foundCluster(config, hub, agent)
	if err := s.write(config, func() error { return p.recordCluster(ctx, config, found) }); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	if len(s.replaced) > 0 {
		p.declare(s, config)
	}
	next := statusFor(config, hub, agent)
	if waits, err := p.reportDrain(ctx, config, &next.Conditions); err != nil {
		return 0, err
	} else if waits {
		again = recheckDrain
	}
	if equality.Semantic.DeepEqual(config.Status, next) {
		return again, nil
	}
	config.Status = next
	return again, client.IgnoreNotFound(s.write(config, func() error { return p.h.Client.Status().Update(ctx, config) }))
}

// write runs do, and notes the version of the ProviderConfig that it has replaced, if any.
func (s *spoke) write(config *spokev1.ProviderConfig, do func() error) error {
	before := config.ResourceVersion
	err := do()
	if err == nil && config.ResourceVersion != before {
		s.replaced = append(s.replaced, before)
	}
	return err
}

// admit returns a ProviderConfig's spoke. One that was made again under its name starts afresh.
func (p *provider) admit(ctx context.Context, config *spokev1.ProviderConfig) *spoke {
	s := p.spoke(config.Name)
	if s != nil && s.uid != config.UID {
		p.remove(config.Name)
		s = nil
	}
	if s == nil {
		s = newSpoke(ctx, p, config)
		p.spokes.Store(config.Name, s)
	}
	return s
}

// declare tells the fleet first, which then drops what it knew of another cluster before an engine starts.
func (p *provider) declare(s *spoke, config *spokev1.ProviderConfig) {
	expected := expectationOf(config)
	p.h.Fleet.Declare(config.Name, config.Pull(), expected.recorded)
	s.expect(expected)
}

func (p *provider) remove(name string) {
	if s := p.spoke(name); s != nil {
		s.disconnect()
		p.spokes.Delete(name)
	}
	p.h.Fleet.Remove(name)
}
