// Package doctor checks an installation through the hub's API, and says how to mend what it finds.
// It only reads.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
)

// maxFindings bounds what one check lists, since one fault can touch thousands of resources.
const maxFindings = 10

// Severity is OK, Warning or Problem.
type Severity string

// Severities. A Problem means that something does not work now.
const (
	OK      Severity = "OK"
	Warning Severity = "Warning"
	Problem Severity = "Problem"
)

// A Finding is one thing that is amiss.
type Finding struct {
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix     string   `json:"mend"`
}

// A Result is what one check found, problems first.
type Result struct {
	Check    string    `json:"check"`
	Severity Severity  `json:"severity"`
	Findings []Finding `json:"findings,omitempty"`
	// More counts the findings that are not listed.
	More int `json:"more,omitempty"`
}

// Report has a result for each check that ran.
type Report []Result

// checker is one run of the checks.
type checker struct {
	lookup.Client
	namespace string
	now       time.Time
	findings  []Finding
}

func (e *checker) addf(severity Severity, mend, format string, args ...any) {
	e.findings = append(e.findings, Finding{severity, fmt.Sprintf(format, args...), mend})
}

// Run runs the checks on the hub whose keys and lease are in the namespace.
func Run(ctx context.Context, h lookup.Client, namespace string) Report {
	var report Report
	for _, check := range []struct {
		name string
		run  func(*checker, context.Context) error
		// vital is whether the later checks mean nothing after a problem here.
		vital bool
	}{
		{"APIs", (*checker).checkAPIs, true},
		{"Hub", (*checker).checkLeader, false},
		{"Keys", (*checker).checkKeys, false},
		{"Sealed secrets", (*checker).checkSealedSecrets, false},
		{"Spokes", (*checker).checkSpokes, false},
		{"Environments", (*checker).checkEnvironments, false},
		{"Packages", (*checker).checkPackages, false},
		{"XRDs and Compositions", (*checker).checkDefinitions, false},
		{"Sources", (*checker).checkSources, false},
		{"Claims", (*checker).checkClaims, false},
		{"Objects", (*checker).checkObjects, false},
		{"Empty renders", (*checker).checkEmptyRenders, false},
		{"Retained resources", (*checker).checkRetained, false},
	} {
		e := &checker{Client: h, namespace: namespace, now: time.Now()}
		if err := check.run(e, ctx); apierrors.IsForbidden(err) {
			e.addf(Warning, "run it with credentials that may read this", "not checked: %v", err)
		} else if err != nil {
			e.addf(Problem, "check --kubeconfig and --context, and that the hub's API server answers", "%v", err)
		}
		result := resultOf(check.name, e.findings)
		if report = append(report, result); check.vital && result.Severity == Problem {
			break
		}
	}
	return report
}

func resultOf(check string, findings []Finding) Result {
	r := Result{Check: check, Severity: OK}
	for _, severity := range []Severity{Problem, Warning} {
		for _, f := range findings {
			if f.Severity == severity && len(r.Findings) < maxFindings {
				r.Findings = append(r.Findings, f)
			}
		}
	}
	if r.More = len(findings) - len(r.Findings); len(findings) > 0 {
		r.Severity = r.Findings[0].Severity
	}
	return r
}

// Failed reports whether any check found a problem.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r, func(result Result) bool { return result.Severity == Problem })
}

// Print prints each check, with its findings below it.
func (r Report) Print(s table.Printer) {
	tones := map[Severity]table.Style{OK: table.Good, Warning: table.Warn, Problem: table.Bad}
	const indent = "         "
	for _, result := range r {
		s.Line(tones[result.Severity].Of(fmt.Sprintf("%-9s", result.Severity)), table.Bold.Of(result.Check))
		for _, f := range result.Findings {
			s.Line(indent, tones[f.Severity].Of("- "+f.Message))
			s.Line(indent, "  To mend it, ", f.Fix, ".")
		}
		if result.More > 0 {
			s.Line(indent, "and ", result.More, " more")
		}
	}
}
