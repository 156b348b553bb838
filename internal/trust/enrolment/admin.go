package enrolment

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/trust/authority"
)

const maxTokenTTL = 7 * 24 * time.Hour

// IssueToken returns a token with which one agent can join for a spoke, within ttl. The spoke need
// not exist yet. The namespace is the hub's, and c must not read from a cache.
func IssueToken(ctx context.Context, c client.Client, namespace, spoke string, ttl time.Duration) (string, error) {
	if problems := validation.IsDNS1123Subdomain(spoke); len(problems) > 0 {
		return "", fmt.Errorf("%q cannot name a spoke: %s", spoke, strings.Join(problems, "; "))
	}
	if ttl <= 0 || ttl > maxTokenTTL {
		return "", fmt.Errorf("a token's lifetime must be above 0 and at most %s, not %s", maxTokenTTL, ttl)
	}
	cas, err := authority.Load(ctx, c, namespace)
	if err != nil {
		return "", err
	}
	if len(cas) == 0 {
		return "", fmt.Errorf("namespace %s has no agent CA: start the hub first, or name its namespace", namespace)
	}
	token, now := agentv1.NewToken(cas[0].Pin, spoke), time.Now()
	_, err = Store{Reader: c, Writer: c, Namespace: namespace}.Update(ctx, spoke, func(r *Record) error {
		r.addToken(Token{Hash: token.Hash(), Expires: now.Add(ttl).UTC()}, now)
		return nil
	})
	if err != nil {
		return "", err
	}
	return token.Text(), nil
}

// Revoke shuts out a spoke's agent for good and voids the spoke's unused tokens. The agent stops
// applying once it hears of it, and deletes no resource. The hub need not be running. The namespace
// is the hub's, and c must not read from a cache.
func Revoke(ctx context.Context, c client.Client, namespace, spoke string) error {
	_, err := Store{Reader: c, Writer: c, Namespace: namespace}.Update(ctx, spoke, func(r *Record) error {
		r.revokeAll()
		return nil
	})
	return err
}
