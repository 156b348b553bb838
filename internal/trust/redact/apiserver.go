package redact

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	validation "k8s.io/apimachinery/pkg/util/validation/field"
)

const serverPhrases = `
namespaces "[a-z0-9-]+" not found|unable to create new content in namespace [a-z0-9-]+ because it is being terminated
admission webhook "[a-z0-9.-]+" denied the request|failed calling webhook "[a-z0-9.-]+"|exceeded quota: [a-z0-9.-]+
ValidatingAdmissionPolicy '[a-z0-9.-]+'(?: with binding '[a-z0-9.-]+')? denied request
violates PodSecurity "[a-z]+:[a-z0-9.]+"
cannot (?:create|patch|update|delete) resource "[a-z/]+" in API group "[a-z0-9.-]*"|is attempting to grant RBAC permissions not currently held
the object has been modified|failed to create typed patch object|field not declared in schema|duplicate entries for key|unknown field
expected (?:string|boolean|map|list|numeric)|cannot unmarshal (?:string|number|bool|array|object)\b
into Go struct field [\w.]+ of type [\w.*\[\]]+|illegal base64 data|[Rr]equest entity too large|request is too large
(?:Required|Invalid|Unsupported|Duplicate) value|Too (?:long|many)|Forbidden|Not found|field is immutable(?: when .immutable. is set)?
(?:may not be|must be no) more than \d+ (?:bytes|characters)|must have at most \d+ (?:bytes|items)|must be of type \w+|should match
should be at (?:least|most) \d+ chars long|should be (?:greater|less) than(?: or equal to)?|failed rule|supported values
a valid (?:label|config key) must (?:be an empty string or )?consist of alphanumeric characters, '-', '_' or '\.'
a lowercase RFC 1123 (?:label|subdomain) must consist of lower case alphanumeric characters|name part must consist of alphanumeric characters`

const maxCauses = 5

var (
	secretRefusalAllowlist = newAllowlist(serverPhrases)
	// Outside a Secret, a field that the schema lacks is a typing error and may be named. In a Secret it may be a
	// piece of a value.
	refusalAllowlist = newAllowlist(serverPhrases, `\.[\w./\[\]*-]+: (?:field not declared in schema|expected (?:string|boolean|map|list|numeric))`)
	plainPath        = regexp.MustCompile(`^[\w./\[\]-]*$`)
)

// Refusal rewrites an API server's refusal of a resource that may hold secret values. It keeps who refused, the
// fields, and the kinds of their faults. Any other error never saw the resource, and is returned unchanged.
func Refusal(kind string, err error) error {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return err
	}
	status, allowed := refusal.Status(), refusalAllowlist
	if kind == "Secret" {
		allowed = secretRefusalAllowlist
	}
	var faults []string
	if status.Details != nil && status.Reason == metav1.StatusReasonInvalid {
		for _, cause := range status.Details.Causes {
			path := cause.Field
			// A key that is not valid may be a value that YAML took for one.
			if parent, _, _ := strings.Cut(path, "["); !plainPath.MatchString(path) {
				path = strings.TrimSuffix(parent+"["+Placeholder+"]", "<nil>["+Placeholder+"]")
			}
			faults = append(faults, strings.TrimPrefix(path+": ", ": ")+allowed.excerpt(cause.Message))
		}
	}
	if len(faults) == 0 {
		faults = append(faults, allowed.excerpt(FieldPath(status.Message)))
	}
	return &redactedError{http.StatusText(int(status.Code)) + ": " + strings.Join(faults[:min(len(faults), maxCauses)], "; "), err}
}

// FieldFault returns the message of a validation error without the field's value, which may be meant for a Secret.
func FieldFault(fault *validation.Error) string {
	without := *fault
	without.BadValue = validation.OmitValueType{}
	for _, text := range TextsOf(map[string]any{"": fault.BadValue}) {
		// A format or a rule's own message may repeat the value. For a wrong type, it is the type's name.
		if text != "" && strings.Contains(fault.Detail, text) && !slices.Contains(jsonTypes, text) {
			without.Detail = refusalAllowlist.excerpt(fault.Detail)
		}
	}
	return without.ErrorBody()
}

var jsonTypes = []string{"string", "integer", "number", "boolean", "array", "object", "null"}
