// Package function lists the composition functions that are built into the hub.
//
// Each has a package below this one that exports a step.Builtin; autoready is the smallest to read.
// Rendering, validation, package installation and the reference docs all learn of them from Builtins.
// The packages external and remote call the functions that are not built in.
package function

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/axle-hub/axle/internal/composition/function/autoready"
	"github.com/axle-hub/axle/internal/composition/function/envconfigs"
	"github.com/axle-hub/axle/internal/composition/function/gotemplate"
	"github.com/axle-hub/axle/internal/composition/function/patch"
	"github.com/axle-hub/axle/internal/composition/internal/step"
)

// Builtins are the built-in functions. To add one, add its line here.
var Builtins = []step.Builtin{
	patch.Function,
	gotemplate.Function,
	autoready.Function,
	envconfigs.Function,
}

// Named returns the built-in function that a name refers to, or nil. The name may have any prefix,
// as in crossplane-contrib-function-auto-ready.
func Named(name string) *step.Builtin {
	return find(func(b step.Builtin) bool { return strings.HasSuffix(name, b.Name) })
}

// Infer returns the built-in function that a step was written for, or nil. It goes by the API group of
// the step's input or, if that has none, by a name that lacks "function-", such as auto-ready.
func Infer(name string, input []byte) *step.Builtin {
	var header step.InputHeader
	_ = json.Unmarshal(input, &header) // An input that does not parse has no apiVersion.
	return find(func(b step.Builtin) bool {
		if header.APIVersion != "" {
			return strings.HasPrefix(header.APIVersion, b.InputGroup+"/")
		}
		return strings.HasSuffix(name, strings.TrimPrefix(b.Name, "function-"))
	})
}

func find(matches func(step.Builtin) bool) *step.Builtin {
	if i := slices.IndexFunc(Builtins, matches); i >= 0 {
		return &Builtins[i]
	}
	return nil
}
