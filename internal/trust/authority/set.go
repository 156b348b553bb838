package authority

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
)

// Set is a hub's CAs, the one that lasts longest first.
type Set []*CA

// Load reads the CAs in a namespace. A Secret that holds none is logged and skipped.
func Load(ctx context.Context, c client.Reader, namespace string) (Set, error) {
	var secrets corev1.SecretList
	if err := c.List(ctx, &secrets, client.InNamespace(namespace), client.HasLabels{Label}); err != nil {
		return nil, fmt.Errorf("list the agent CAs in namespace %s: %w", namespace, err)
	}
	var set Set
	for i := range secrets.Items {
		ca, err := Parse(&secrets.Items[i])
		if err != nil {
			log.FromContext(ctx).Error(err, "Ignoring an agent CA")
			continue
		}
		set = append(set, ca)
	}
	slices.SortFunc(set, func(a, b *CA) int {
		return cmp.Or(b.Certificate.NotAfter.Compare(a.Certificate.NotAfter), cmp.Compare(a.Name, b.Name))
	})
	return set, nil
}

// Find returns the CA with that pin, or nil.
func (s Set) Find(pin agentv1.Pin) *CA {
	for _, ca := range s {
		if ca.Pin == pin {
			return ca
		}
	}
	return nil
}

// ForProtocols returns the CA that a client's ALPN names ask for, and failing that the first, or nil.
func (s Set) ForProtocols(protocols []string) *CA {
	for _, ca := range s {
		if slices.Contains(protocols, ca.Pin.ALPN()) {
			return ca
		}
	}
	if len(s) == 0 {
		return nil
	}
	return s[0]
}

// ForRenewal returns the CA that renews a certificate from the pinned one, or nil if that is gone.
// An agent stays with its CA until that expires soon, so that old backups go on recognising the agent.
func (s Set) ForRenewal(pin agentv1.Pin, now time.Time) *CA {
	ca := s.Find(pin)
	if ca != nil && ca.ExpiresSoon(now) {
		return s[0]
	}
	return ca
}
