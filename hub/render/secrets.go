package render

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/axle-hub/axle/hub/render/internal/step"
	"github.com/axle-hub/axle/hub/render/internal/value"
)

const (
	// Messages end up in conditions and Events.
	maxMessageBytes = 2048
	// Hiding a shorter value, such as a port, would garble messages and give it away by doing so.
	minSecretBytes = 6
)

// secretValues keeps the secrets that a render has seen out of its messages, which templates and
// functions are free to word.
type secretValues struct {
	input       Input
	state       *step.State
	credentials []map[string][]byte
	replacer    *strings.Replacer
}

// Secret implements Secrets, and remembers what it returns.
func (v *secretValues) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	if v.input.Secrets == nil {
		return nil, errors.New("no Secrets were given")
	}
	data, err := v.input.Secrets.Secret(ctx, namespace, name)
	v.credentials = append(v.credentials, data)
	return data, err
}

func (v *secretValues) all() []string {
	sets := append([]map[string][]byte{v.input.ConnectionDetails, v.state.Composite.ConnectionDetails}, v.credentials...)
	for _, o := range v.input.Observed {
		sets = append(sets, o.ConnectionDetails)
		if o.Resource != nil {
			sets = append(sets, secretData(o.Resource.Object), secretData(value.At[map[string]any](o.Resource.Object, "status", "atProvider", "manifest")))
		}
	}
	for _, found := range v.state.Seen {
		sets = append(sets, secretData(found.Object))
	}
	var texts []string
	for _, set := range sets {
		for _, secret := range set {
			if len(secret) >= minSecretBytes {
				texts = append(texts, string(secret), base64.StdEncoding.EncodeToString(secret))
			}
		}
	}
	return texts
}

func secretData(object map[string]any) map[string][]byte {
	if object["kind"] != "Secret" {
		return nil
	}
	data := map[string][]byte{}
	for key, field := range value.At[map[string]any](object, "data") {
		encoded, _ := field.(string)
		data[key], _ = base64.StdEncoding.DecodeString(encoded) // the API server has checked it
	}
	return data
}

// hide must not be called before the last step has run.
func (v *secretValues) hide(message string) string {
	if v.replacer == nil {
		texts := v.all()
		slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		var pairs []string
		for _, text := range texts {
			pairs = append(pairs, text, "(hidden)")
		}
		v.replacer = strings.NewReplacer(pairs...)
	}
	return clip(v.replacer.Replace(message))
}

func (v *secretValues) hideIn(err error) error { return &hiddenError{v.hide(err.Error()), err} }

type hiddenError struct {
	message string
	cause   error
}

func (e *hiddenError) Error() string { return e.message }
func (e *hiddenError) Unwrap() error { return e.cause }

// clip shortens a message in the middle: its start says where, and its end says what.
func clip(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes/2] + " … " + message[len(message)-maxMessageBytes/2:]
	}
	return strings.ToValidUTF8(message, "?")
}
