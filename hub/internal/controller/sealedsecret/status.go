package sealedsecret

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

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
