package converge

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxMessage = 1500
	maxListed  = 5
)

// listSome lists the first few of the names, sorted, and counts the rest.
func listSome(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// listHolders names other holders in a message. A mark does not record a holder's kind, and so far each
// is an Object.
func listHolders(holders []string) string { return "Object " + listSome(holders) }

// shorten cuts out the middle of a long text, since a server's complaint follows the value that it quotes.
func shorten(text string, limit int) string {
	const gap = " ... "
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}
