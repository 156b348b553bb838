package step

// A Builtin is a composition function that runs in the hub's own process. Package function lists them.
type Builtin struct {
	// Name is that of the upstream function, such as function-auto-ready. A functionRef, or the
	// repository of a Function's package, whose name ends in it selects this function.
	Name string
	// InputGroup is the API group of the function's input. It selects this function for a step whose
	// functionRef names no Function.
	InputGroup string
	// Description says in Markdown what the function supports, for docs/reference/functions.md.
	Description string
	// Compile parses and validates a step's input, which is JSON and may be empty. It runs once for each
	// revision of a Composition. If it reports a problem to c, the Func is never called and may be nil.
	Compile func(c Checker, input []byte) Func
}
