package patch

import (
	"cmp"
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
