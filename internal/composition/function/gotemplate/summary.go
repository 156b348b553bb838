package gotemplate

import (
	"errors"
	"regexp"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Package text/template gives an error's place only in its text. What follows the place may quote a value.
var (
	place     = regexp.MustCompile(`^template: ` + templateName + `:\d+:\d+`)
	situation = regexp.MustCompile(`^: executing "[^"]*" at <.*?>: (error calling \w+|nil pointer evaluating|map has no entry for key|can't evaluate field|wrong type for value|invalid value|range can't iterate)`)
)

// summarizeExecError gives an error of a template's run its summary: the line, and the function that failed.
func summarizeExecError(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, safetemplate.ErrTimeLimit) {
		return redact.Safe(err)
	}
	summary := place.FindString(err.Error())
	if summary == "" {
		return redact.Summarize(err, "the template failed")
	}
	if found := situation.FindStringSubmatch(err.Error()[len(summary):]); found != nil {
		summary += ": " + found[1]
	}
	return redact.Summarize(err, summary)
}

// summarizeOutputError gives an error in what a template printed its summary: the line, and the kind of fault.
func summarizeOutputError(err error, fault string) error {
	if at, ok := errors.AsType[*manifest.Error](err); ok {
		fault = at.String() + ": " + fault
	}
	return redact.Summarize(err, fault)
}
