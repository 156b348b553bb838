package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
)

// secretKindText is in each text that defines a Secret, and in some that only name one.
var secretKindText = regexp.MustCompile(`kind\\?["']?(?:\s*:|\s)\s*\\?["']?(?:Secret(?:List)?|CompositeConnectionDetails)\b|secretGenerator`)

// MentionsSecret reports whether YAML, JSON or a template may define a Secret.
func MentionsSecret(text []byte) bool { return secretKindText.Match(text) }

// isSecretData reports whether a field of an object has a Secret's values.
func isSecretData(object map[string]any, key string) bool {
	return object["kind"] == "Secret" && (key == "data" || key == "stringData")
}

// eachSecretValue replaces each value of the Secrets in a manifest, at any depth. It is handed over decoded.
func eachSecretValue(value any, change func(plain string) string) {
	items, _ := value.([]any)
	for _, item := range items {
		eachSecretValue(item, change)
	}
	object, _ := value.(map[string]any)
	for key, child := range object {
		pairs, ok := child.(map[string]any)
		if !ok || !isSecretData(object, key) {
			eachSecretValue(child, change)
			continue
		}
		for name, written := range pairs {
			plain, encode := fmt.Sprint(written), false
			if decoded, err := base64.StdEncoding.DecodeString(plain); key == "data" && err == nil {
				plain, encode = string(decoded), true
			}
			if written == nil {
				continue
			}
			if changed := change(plain); changed != plain && encode {
				pairs[name] = base64.StdEncoding.EncodeToString([]byte(changed))
			} else if changed != plain {
				pairs[name] = changed
			}
		}
	}
}

// ValuesOfSecrets returns the decoded values of the Secrets in a manifest, at any depth and in no order.
func ValuesOfSecrets(manifest map[string]any) []string {
	var values []string
	eachSecretValue(manifest, func(plain string) string {
		values = append(values, plain)
		return plain
	})
	return values
}
