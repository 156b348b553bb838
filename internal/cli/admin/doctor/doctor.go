// Package doctor checks an installation through the hub's API, and says how to fix what it finds. It only
// reads. Run has the list of checks.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

// maxFindings bounds what one check lists, since one fault can touch thousands of resources.
const maxFindings = 10

type Severity string

// Severities. A Problem means that something does not work now.
const (
	OK      Severity = "OK"
	Warning Severity = "Warning"
	Problem Severity = "Problem"
)

// A Finding is one fault, with advice on fixing it.
type Finding struct {
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"mend"`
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

// checker runs one check, and collects its findings.
type checker struct {
	hubclient.Client
	namespace string
	now       time.Time
	findings  []Finding
}

func (c *checker) addf(severity Severity, fix, format string, args ...any) {
	c.findings = append(c.findings, Finding{severity, fmt.Sprintf(format, args...), fix})
}

// Run runs the checks on the hub whose keys and lease are in the namespace.
func Run(ctx context.Context, h hubclient.Client, namespace string) Report {
	var report Report
	for _, check := range []struct {
		name string
		run  func(*checker, context.Context) error
		// required is true if a problem here makes the later checks pointless.
		required bool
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
		c := &checker{Client: h, namespace: namespace, now: time.Now()}
		if err := check.run(c, ctx); apierrors.IsForbidden(err) {
			c.addf(Warning, "run it with credentials that may read this", "not checked: %v", err)
		} else if err != nil {
			c.addf(Problem, "check --kubeconfig and --context, and that the hub's API server answers", "%v", err)
		}
		result := resultOf(check.name, c.findings)
		if report = append(report, result); check.required && result.Severity == Problem {
			break
		}
	}
	return report
}

func resultOf(check string, findings []Finding) Result {
	if len(findings) == 0 {
		return Result{Check: check, Severity: OK}
	}
	order := []Severity{Problem, Warning}
	slices.SortStableFunc(findings, func(a, b Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	listed := min(len(findings), maxFindings)
	return Result{Check: check, Severity: findings[0].Severity, Findings: findings[:listed], More: len(findings) - listed}
}

// Failed reports whether any check found a problem.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r, func(result Result) bool { return result.Severity == Problem })
}

// Print prints each check, with its findings below it.
func (r Report) Print(p output.Printer) {
	styles := map[Severity]output.Style{OK: output.Good, Warning: output.Warn, Problem: output.Bad}
	const indent = "         "
	for _, result := range r {
		p.Line(styles[result.Severity].Of(fmt.Sprintf("%-9s", result.Severity)), output.Bold.Of(result.Check))
		for _, f := range result.Findings {
			p.Line(indent, styles[f.Severity].Of("- "+f.Message))
			p.Line(indent, "  To mend it, ", f.Fix, ".")
		}
		if result.More > 0 {
			p.Line(indent, "and ", result.More, " more")
		}
	}
}
