package safetemplate

import (
	"regexp"
	"strings"
)

// An ExecError is a failure at a known position in a running template.
type ExecError struct {
	// Summary is the position and, if it is known, the kind of failure. It quotes no value, whereas Err may.
	Summary string
	Err     error
}

func (e *ExecError) Error() string { return e.Err.Error() }
func (e *ExecError) Unwrap() error { return e.Err }

var execErrorText = regexp.MustCompile(`^(:\d+:\d+)(?:: executing "[^"]*" at <.*?>(: (?:error calling \w+|nil pointer evaluating|` +
	`map has no entry for key|can't evaluate field|wrong type for value|invalid value|range can't iterate)))?`)

// parseExecError returns an *ExecError, or err itself if that has no position. It parses the message,
// because text/template reports the position and the kind of a failure in no other way.
func parseExecError(templateName string, err error) error {
	prefix := "template: " + templateName
	if rest, ok := strings.CutPrefix(err.Error(), prefix); ok {
		if match := execErrorText.FindStringSubmatch(rest); match != nil {
			return &ExecError{Summary: prefix + match[1] + match[2], Err: err}
		}
	}
	return err
}
