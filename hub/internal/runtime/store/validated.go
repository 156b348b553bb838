package store

import "context"

type validatedKey struct{}

// Validated returns a context in which a write is held to the schema's rules for these fields, such as
// "status.url", and to those for their whole spec or status. It is for values that nobody has checked yet.
func Validated(ctx context.Context, fields []string) context.Context {
	return context.WithValue(ctx, validatedKey{}, fields)
}
