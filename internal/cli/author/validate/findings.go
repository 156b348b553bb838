package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Severity says whether a finding fails the check.
type Severity string

const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Finding is one fault.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line,omitempty"`
	Resource string   `json:"resource,omitempty"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
}

func (f Finding) String() string {
	parts := []string{manifest.Position{File: f.File, Line: f.Line}.String(), string(f.Severity), f.Resource, f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

// A findingLog collects findings, and locates each in its file.
type findingLog struct {
	findings []Finding
	// redactValues is true if a document may define a Secret. Any value may then be meant for it.
	redactValues bool
}

func (l *findingLog) addf(severity Severity, doc manifest.Document, path, format string, args ...any) {
	at := doc.PositionOf(path)
	l.findings = append(l.findings, Finding{severity, at.File, at.Line, strings.TrimSpace(doc.GetKind() + " " + doc.GetName()), path, fmt.Sprintf(format, args...)})
}

func (l *findingLog) addProblem(doc manifest.Document, problem fieldProblem) {
	l.addf(problem.severity, doc, problem.path, "%s", problem.message)
	l.findings[len(l.findings)-1].Field = problem.shownPath
}

func (l *findingLog) addFieldErrors(doc manifest.Document, errs field.ErrorList) {
	for _, err := range errs {
		message := err.ErrorBody()
		if l.redactValues {
			message = redact.FieldFault(err)
		}
		l.addf(Error, doc, strings.TrimPrefix(err.Field, "<nil>"), "%s", message)
	}
}

// decode fills a typed object. It reports a failure only if the schema has not said why already.
func (l *findingLog) decode(doc manifest.Document, into any) bool {
	err := doc.Decode(into)
	if err != nil && !l.hasError(doc, "") {
		l.addf(Error, doc, "", "%v", errors.Unwrap(err))
	}
	return err == nil
}

// hasError reports whether there is an error at or under a field of the document.
func (l *findingLog) hasError(doc manifest.Document, path string) bool {
	return slices.ContainsFunc(l.findings, func(f Finding) bool {
		return f.Severity == Error && f.File == doc.File && f.Resource == doc.GetKind()+" "+doc.GetName() && strings.HasPrefix(f.Field, path)
	})
}

func (l *findingLog) addFileError(severity Severity, path string, err error) {
	finding := Finding{Severity: severity, File: path, Message: err.Error()}
	if at, ok := errors.AsType[*manifest.Error](err); ok {
		finding.File, finding.Line, finding.Message = at.File, at.Line, at.Err.Error()
	}
	l.findings = append(l.findings, finding)
}

// sorted returns the findings in order of file and line, without duplicates.
func (l *findingLog) sorted() []Finding {
	findings := append([]Finding{}, l.findings...)
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.String(), b.String()))
	})
	return slices.Compact(findings)
}
