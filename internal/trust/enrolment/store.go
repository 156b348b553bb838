package enrolment

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/internal/trust/authority"
)

// Label marks the Secrets that hold a record.
const Label = "gateway.axle.dev/enrolment"

const dataKey = "v1.json"

var conflictBackoff = wait.Backoff{Steps: 10, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

// A Store keeps records as Secrets in the hub's namespace.
type Store struct {
	Reader    client.Reader
	Writer    client.Writer
	Namespace string
}

// Get returns a spoke's record, which is empty if none is stored.
func (s Store) Get(ctx context.Context, spoke string) (*Record, error) {
	_, record, err := s.read(ctx, spoke)
	return record, err
}

// Update applies change to the latest record and stores the result, if it differs. After a conflict it
// starts over, so change always sees the state that it replaces.
func (s Store) Update(ctx context.Context, spoke string, change func(*Record) error) (*Record, error) {
	var record *Record
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(conflictBackoff, raced, func() (err error) {
		var secret *corev1.Secret
		if secret, record, err = s.read(ctx, spoke); err != nil {
			return err
		}
		if err := change(record); err != nil {
			return err
		}
		return s.write(ctx, secret, record)
	})
	return record, err
}

// Parse reads a record from its Secret.
func Parse(secret *corev1.Secret) (*Record, error) {
	record := &Record{uid: secret.UID}
	if err := json.Unmarshal(secret.Data[dataKey], record); err != nil {
		return nil, fmt.Errorf("read %s in Secret %s: %w", dataKey, secret.Name, err)
	}
	return record, nil
}

func (s Store) read(ctx context.Context, spoke string) (*corev1.Secret, *Record, error) {
	key := client.ObjectKey{Namespace: s.Namespace, Name: names.Hashed("axle-enrolment-"+spoke, spoke)}
	secret := &corev1.Secret{}
	err := s.Reader.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{Label: "true"}}
		return secret, &Record{Spoke: spoke}, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("get the enrolment of spoke %s: %w", spoke, err)
	}
	record, err := Parse(secret)
	if err == nil && record.Spoke != spoke {
		err = fmt.Errorf("the enrolment in Secret %s is for spoke %s, not %s", key.Name, record.Spoke, spoke)
	}
	return secret, record, err
}

func (s Store) write(ctx context.Context, secret *corev1.Secret, record *Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode the enrolment of spoke %s: %w", record.Spoke, err)
	}
	if bytes.Equal(data, secret.Data[dataKey]) {
		return nil
	}
	secret.Data = map[string][]byte{dataKey: data}
	switch {
	case secret.UID != "":
		err = s.Writer.Update(ctx, secret)
	case len(record.Tokens) > 0: // Only a token starts a record, so a revocation or a refused join makes none.
		err = s.Writer.Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("store the enrolment of spoke %s: %w", record.Spoke, err)
	}
	return nil
}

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
