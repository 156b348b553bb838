package sealedsecret

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// statusFor reports the outcome of unsealing. A lasting one stays as it is until the SealedSecret,
// its Secret or the keys change, so there is no point in a retry.
func statusFor(s *bitnami.SealedSecret, err error) (status bitnami.SealedSecretStatus, lasting bool) {
	synced := bitnami.Condition{
		Type: keys.Synced, Status: metav1.ConditionTrue, Reason: reasonFor(err),
		ObservedGeneration: s.Generation, LastTransitionTime: metav1.Now(),
	}
	if err != nil {
		synced.Status, synced.Message = metav1.ConditionFalse, err.Error()
	}
	for _, old := range s.Status.Conditions {
		if old.Type == synced.Type && old.Status == synced.Status {
			synced.LastTransitionTime = old.LastTransitionTime
		}
	}
	status = bitnami.SealedSecretStatus{ObservedGeneration: s.Generation, Conditions: []bitnami.Condition{synced}}
	return status, synced.Reason != keys.ReasonReconcileError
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
