package function

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/composition/internal/step"
)

func nameOf(b *step.Builtin) string {
	if b == nil {
		return ""
	}
	return b.Name
}

func TestEveryBuiltinIsCompleteAndCanBeSelected(t *testing.T) {
	for _, b := range Builtins {
		if !strings.HasPrefix(b.Name, "function-") || b.InputGroup == "" || b.Description == "" || b.Compile == nil {
			t.Fatalf("%q needs a Name that starts with function-, an InputGroup, a Description and Compile", b.Name)
		}
		if got := nameOf(Named("crossplane-contrib-" + b.Name)); got != b.Name {
			t.Errorf("the name %s selects %q", b.Name, got)
		}
		if got := nameOf(Infer("other", []byte(`{"apiVersion": "`+b.InputGroup+`/v1"}`))); got != b.Name {
			t.Errorf("the input of %s selects %q", b.Name, got)
		}
	}
}

func TestEveryBuiltinRefusesAnUnknownField(t *testing.T) {
	for _, b := range Builtins {
		var found step.Findings
		b.Compile(found.Spec(), []byte(`{"misspelt": 1}`))
		if len(found.Problems) == 0 || found.Problems[0].Field != "spec.misspelt" {
			t.Errorf("%s reports %v; read the input with Checker.Decode", b.Name, found.Problems)
		}
	}
}

func TestInferGoesByTheInputBeforeTheName(t *testing.T) {
	for _, c := range []struct{ name, input, want string }{
		{"my-auto-ready", ``, "function-auto-ready"},
		{"my-auto-ready", `{"apiVersion": "pt.fn.crossplane.io/v1beta1"}`, "function-patch-and-transform"},
		{"my-auto-ready", `{"apiVersion": "example.org/v1"}`, ""},
		{"mine", `{}`, ""},
	} {
		if got := nameOf(Infer(c.name, []byte(c.input))); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.name, c.input, got, c.want)
		}
	}
}
