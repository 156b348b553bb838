package source

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/internal/trust/redact"
)

// holdsSecret reports whether the folder has a Secret, as a resource or inside one. Any other resource
// may then carry a copy of a value, in whatever form a chart or a kustomization gave it.
func (r *revision) holdsSecret() bool {
	return slices.ContainsFunc(r.resources, func(res *resource) bool {
		// A Secret that seems empty may have its values in the wrong place. Inside a resource, it is a reference.
		return res.stated.GroupKind == kindSecret ||
			bytes.Contains(res.json, []byte(`"kind":"Secret"`)) && len(redact.ValuesOfSecrets(res.manifest("", "").Object)) > 0
	})
}

// writeDiscreetly is write for a folder that holds a Secret. The API server quotes values in its
// refusals, and in its warnings, which the client logs.
func (p *pass) writeDiscreetly(ctx context.Context, e *entry) (string, error) {
	stored, err := p.write(log.IntoContext(ctx, logr.Discard()), e)
	if err != nil {
		return "", redact.Refusal(e.id.Kind, err)
	}
	return stored, nil
}
