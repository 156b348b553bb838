package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxExcerptBytes bounds the excerpt of a message that quotes a whole file.
const maxExcerptBytes = 1024

// An allowlist matches the fixed phrases in a program's error messages. Programs quote their input in more ways
// than can be listed, so a message is cut down to these phrases and the rest is redacted. It works on text because
// the text is what would be shown, and it never decides how an error is handled.
//
// A pattern may match a name or a path only next to the program's own words. What a pattern captures in a group is
// shown only if it is known to be public.
type allowlist func() *regexp.Regexp

// newAllowlist takes patterns, one on each line. They are compiled on first use, so the agent never pays for them.
func newAllowlist(patterns ...string) allowlist {
	return sync.OnceValue(func() *regexp.Regexp {
		lines := strings.FieldsFunc(strings.Join(patterns, "\n"), func(r rune) bool { return r == '\n' })
		known := regexp.MustCompile(strings.Join(lines, "|"))
		known.Longest()
		return known
	})
}

// excerpt returns the allowed phrases of a message on one line, with Placeholder for each stretch between them. A
// captured group must occur in one of the public texts.
func (p allowlist) excerpt(message string, public ...string) string {
	message = strings.Join(strings.Fields(message), " ")
	var out strings.Builder
	end := 0
	skipTo := func(next int) {
		gap := message[end:next]
		if len(gap) <= len(": - ") && strings.Trim(gap, ":;,.- ") == "" {
			out.WriteString(gap)
			return
		}
		if strings.HasPrefix(gap, ":") {
			out.WriteString(":")
		}
		out.WriteString(" " + Placeholder + " ")
	}
	for _, match := range p().FindAllStringSubmatchIndex(message, -1) {
		if out.Len()+match[1]-match[0] > maxExcerptBytes {
			break
		}
		if capturesArePublic(message, match[2:], public) {
			skipTo(match[0])
			out.WriteString(message[match[0]:match[1]])
			end = match[1]
		}
	}
	skipTo(len(message))
	return strings.Join(strings.Fields(out.String()), " ")
}

func capturesArePublic(message string, groups []int, public []string) bool {
	for i := 0; i < len(groups); i += 2 {
		hasCapture := func(text string) bool { return strings.Contains(text, message[groups[i]:groups[i+1]]) }
		if groups[i] >= 0 && !slices.ContainsFunc(public, hasCapture) {
			return false
		}
	}
	return true
}
