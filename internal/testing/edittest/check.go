package edittest

import "fmt"

// UIDs holds the UID of each resource that exists, by name.
type UIDs map[string]string

// Lost returns an error if an edit has taken a resource that it must not. retained reports whether
// the resource was retained before the edit.
func (e Edit) Lost(before, after UIDs, retained func(Resource) bool) error {
	for _, r := range Resources {
		if before[r.Name] == "" || before[r.Name] == after[r.Name] {
			continue
		}
		named := e.Op == Delete && e.Before[e.Claim].Wants(r) || e.Op == Confirm && retained(r)
		switch {
		case e.Before.Wants(r) && e.After.Wants(r):
			return fmt.Errorf("%s: %s was wanted before and after, and lost its UID", e.Op, r.Name)
		case r.Data && !named:
			return fmt.Errorf("%s: the data in %s went, and nobody had named it", e.Op, r.Name)
		case r.Orphan || r.Existing:
			return fmt.Errorf("%s: %s went, and was not Axle's to delete", e.Op, r.Name)
		}
	}
	return nil
}

// Unfinished returns an error while a wanted resource is missing, or one that the edit deletes is there.
func (e Edit) Unfinished(after UIDs) error {
	for _, r := range Resources {
		goes := !r.Orphan && !r.Existing && (!r.Data || e.Op == Confirm || e.Op == Delete && e.Before[e.Claim].Wants(r))
		switch wanted, exists := e.After.Wants(r), after[r.Name] != ""; {
		case wanted && !exists:
			return fmt.Errorf("%s: %s is wanted, and missing", e.Op, r.Name)
		case !wanted && exists && goes:
			return fmt.Errorf("%s: %s is left behind", e.Op, r.Name)
		}
	}
	return nil
}
