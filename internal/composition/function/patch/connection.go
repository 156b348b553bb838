package patch

import (
	"cmp"
	"encoding/json"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
)

// A connectionDetail is one key of the composite's connection secret.
type connectionDetail struct {
	name string
	read func(step.Observed) ([]byte, bool)
}

const (
	fromSecretKey = "FromConnectionSecretKey"
	fromFieldPath = "FromFieldPath"
	fromValue     = "FromValue"
)

func (d dialect) connectionDetail(c step.Checker, spec v1.ConnectionDetail) connectionDetail {
	if d == legacy {
		spec = withLegacyDefaults(spec)
	}
	c.Require("name", spec.Name != "")
	out := connectionDetail{name: spec.Name}
	switch spec.Type {
	case fromValue:
		c.Require("value", spec.Value != nil)
		out.read = func(step.Observed) ([]byte, bool) { return []byte(*spec.Value), true }
	case fromSecretKey:
		c.Require("fromConnectionSecretKey", spec.FromConnectionSecretKey != "")
		out.read = func(o step.Observed) ([]byte, bool) {
			v, ok := o.ConnectionDetails[spec.FromConnectionSecretKey]
			return v, ok
		}
	case fromFieldPath:
		path := c.Path("fromFieldPath", spec.FromFieldPath)
		out.read = func(o step.Observed) ([]byte, bool) {
			v, found, _ := path.Get(o.Object) // a field that cannot be read is not there yet
			if s, ok := v.(string); ok {
				return []byte(s), true
			}
			data, err := json.Marshal(v)
			return data, found && err == nil
		}
	default:
		c.Unknown("type", spec.Type, fromSecretKey, fromFieldPath, fromValue)
	}
	return out
}

func withLegacyDefaults(spec v1.ConnectionDetail) v1.ConnectionDetail {
	switch {
	case spec.Type != "":
	case spec.Value != nil:
		spec.Type = fromValue
	case spec.FromConnectionSecretKey == "" && spec.FromFieldPath != "":
		spec.Type = fromFieldPath
	default:
		spec.Type = fromSecretKey
	}
	if spec.Type == fromSecretKey {
		spec.Name = cmp.Or(spec.Name, spec.FromConnectionSecretKey)
	}
	return spec
}
