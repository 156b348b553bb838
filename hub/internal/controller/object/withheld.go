package object

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// isWithheld reports whether an Object comes from a render that read a Secret.
func isWithheld(object metav1.Object) bool {
	return object.GetAnnotations()[keys.AnnotationWithheld] != ""
}

// withholdMirror returns a mirror without its values, unless the Object asks for them.
func withholdMirror(spec *objectv1.ObjectSpec, mirror *objectv1.ObjectObservation) *objectv1.ObjectObservation {
	if mirror == nil || spec.SecretValues == "Mirror" {
		return mirror
	}
	var live map[string]any
	if utiljson.Unmarshal(mirror.Manifest.Raw, &live) != nil {
		return nil
	}
	redact.Withhold(live)
	raw, _ := json.Marshal(live) // It was unmarshalled from JSON.
	return &objectv1.ObjectObservation{Manifest: runtime.RawExtension{Raw: raw}, Omitted: mirror.Omitted}
}

// withholdDrift returns drift without its values. It still shows that a field or the resource is absent.
func withholdDrift(drift []objectv1.Drift) []objectv1.Drift {
	drift = slices.Clone(drift)
	for i := range drift {
		for _, value := range []*string{&drift[i].Wanted, &drift[i].Found} {
			if *value != "" && drift[i].Path != "." {
				*value = redact.Placeholder
			}
		}
	}
	return drift
}
