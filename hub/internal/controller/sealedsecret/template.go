package sealedsecret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/internal/content/safetemplate"
)

// templatesTimeout bounds all the templates of one SealedSecret together.
const templatesTimeout = 10 * time.Second

var errTemplate = errors.New("the template")

// content is the data of a Secret.
type content struct {
	values map[string][]byte
	// volatile names the values that come out differently each time, such as a salted hash.
	volatile []string
}

// withTemplates adds the output of each template to the decrypted values, which win over a template
// of the same key. A template sees the decrypted values, and the text of the other templates.
func withTemplates(ctx context.Context, unsealed map[string][]byte, templates map[string]string) (content, error) {
	ctx, cancel := context.WithTimeout(ctx, templatesTimeout)
	defer cancel()
	input := merged(nil, nil, templates)
	for key, value := range unsealed {
		input[key] = string(value)
	}
	c := content{values: maps.Clone(unsealed)}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		if _, sealed := unsealed[key]; sealed {
			continue
		}
		template, err := safetemplate.Compile(key, templates[key], safetemplate.Options{})
		if err != nil {
			return content{}, fmt.Errorf("%w %q does not parse: %w", errTemplate, key, err)
		}
		out, err := template.Execute(ctx, input)
		if err != nil {
			return content{}, fmt.Errorf("%w %q fails, or passes a limit on time or size; the cause is withheld, as it may quote a secret", errTemplate, key)
		}
		if size += len(out); size > corev1.MaxSecretSize {
			return content{}, fmt.Errorf("%w %q takes the Secret past its limit of 1 MiB", errTemplate, key)
		}
		c.values[key] = out
		if again, _ := template.Execute(ctx, input); !bytes.Equal(out, again) {
			c.volatile = append(c.volatile, key)
		}
	}
	return c, nil
}
