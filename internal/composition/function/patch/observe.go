package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// A readinessCheck tests an observed resource. With an error it returns false.
type readinessCheck func(object map[string]any) (bool, error)

var errMatchInteger = errors.New("MatchInteger never passes in function-patch-and-transform; use NonEmpty, MatchString or MatchCondition")

func (d dialect) readinessCheck(c step.Checker, spec v1.ReadinessCheck) readinessCheck {
	switch spec.Type {
	case "None":
		return func(map[string]any) (bool, error) { return true, nil }
	case "NonEmpty":
		path := c.Path("fieldPath", spec.FieldPath)
		return func(object map[string]any) (bool, error) {
			_, found, err := path.Get(object)
			return found, err
		}
	case "MatchString":
		if !c.Require("matchString", spec.MatchString != nil) {
			return nil
		}
		return matchField(c.Path("fieldPath", spec.FieldPath), *spec.MatchString)
	case "MatchTrue", "MatchFalse":
		return matchField(c.Path("fieldPath", spec.FieldPath), spec.Type == "MatchTrue")
	case "MatchInteger":
		path := c.Path("fieldPath", spec.FieldPath)
		if !c.Require("matchInteger", spec.MatchInteger != nil) {
			return nil
		}
		if d == pipeline {
			return func(map[string]any) (bool, error) { return false, errMatchInteger }
		}
		return matchField(path, *spec.MatchInteger)
	case "MatchCondition":
		if want := spec.MatchCondition; d == pipeline && want != nil {
			c.Require("matchCondition.type", want.Type != "")
			c.Require("matchCondition.status", want.Status != "")
		}
		return matchCondition(*cmp.Or(spec.MatchCondition, &v1.MatchCondition{}))
	}
	c.Unknown("type", spec.Type, "None", "NonEmpty", "MatchString", "MatchInteger", "MatchTrue", "MatchFalse", "MatchCondition")
	return nil
}

func matchField[T comparable](path value.Path, want T) readinessCheck {
	return func(object map[string]any) (bool, error) {
		v, found, err := path.Get(object)
		if !found {
			return false, err
		}
		got, ok := v.(T)
		if !ok {
			return false, fmt.Errorf("%s is %s, not %s", path, value.Describe(v), value.Describe(want))
		}
		return got == want, nil
	}
}

func matchCondition(want v1.MatchCondition) readinessCheck {
	conditionType, status := cmp.Or(want.Type, keys.Ready), cmp.Or(want.Status, "True")
	return func(object map[string]any) (bool, error) {
		return value.ConditionStatus(object, conditionType) == status, nil
	}
}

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
