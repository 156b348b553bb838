package enrolment

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/names"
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
