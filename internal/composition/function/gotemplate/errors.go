package gotemplate

import (
	"errors"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// summarizeExecError adds what may be shown of a failed template in a render with secrets: the position,
// and the kind of failure.
func summarizeExecError(err error) error {
	if errors.Is(err, safetemplate.ErrTimeLimit) {
		return redact.Safe(err)
	}
	if failure, ok := errors.AsType[*safetemplate.ExecError](err); ok {
		return redact.Summarize(err, failure.Summary)
	}
	return redact.Summarize(err, "the template failed")
}

// summarizeOutputError adds what may be shown of an error in a template's output in a render with secrets: the
// line, and the kind of fault.
func summarizeOutputError(err error, fault string) error {
	if at, ok := errors.AsType[*manifest.Error](err); ok {
		fault = at.String() + ": " + fault
	}
	return redact.Summarize(err, fault)
}
