package packages

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

func conditionOf(status pkgv1.PackageStatus, conditionType string) string {
	c := meta.FindStatusCondition(status.Conditions, conditionType)
	return string(c.Status) + " " + c.Message
}

func TestConditionsFollowTheOutcome(t *testing.T) {
	const stays = "False " + repository + "aws:v1 stays in place: "
	no := errors.New("no")
	v1, v2 := newRevision(t, "aws:v1", pkgv1.RevisionActive, ""), newRevision(t, "aws:v2", pkgv1.RevisionInactive, "")
	for name, c := range map[string]struct {
		image              string
		revisions          []pkgv1.Revision
		outcome            outcome
		installed, healthy string
	}{
		"installed":                         {"aws:v1", []pkgv1.Revision{v1}, outcome{}, "True ", "True "},
		"its pod is down":                   {"aws:v1", []pkgv1.Revision{v1}, outcome{wanted: no}, "True ", "False no"},
		"the first lookup fails":            {"aws:v1", nil, outcome{pull: lookupError{no}}, "False no", "Unknown No revision is active."},
		"the lookup of an upgrade fails":    {"aws:v2", []pkgv1.Revision{v1}, outcome{pull: lookupError{no}}, stays + "no", "True "},
		"the image of an upgrade is faulty": {"aws:v2", []pkgv1.Revision{v1}, outcome{pull: no}, stays + "no", stays + "no"},
		"an upgrade fails its checks":       {"aws:v2", []pkgv1.Revision{v1, v2}, outcome{wanted: no}, "True ", stays + "no"},
		"an upgrade awaits activation":      {"aws:v2", []pkgv1.Revision{v1, v2}, outcome{wanted: no, awaitsActivation: true}, stays + "no", "True "},
	} {
		got := statusOf(newProvider(t, "aws", c.image, "", c.revisions...), imageResolver{}, c.outcome)
		equal(t, name, []string{conditionOf(got, pkgv1.Installed), conditionOf(got, pkgv1.Healthy)}, []string{c.installed, c.healthy})
	}
}

func TestABuiltInPackageHasNoRevision(t *testing.T) {
	p := newProvider(t, "k", "provider-kubernetes-amd64:v1", "", newRevision(t, "other:v1", pkgv1.RevisionActive, ""))
	o, skip := skipInstall(p, nil)
	got := statusOf(p, imageResolver{}, o)
	equal(t, "the status", []any{skip, got.BuiltIn, got.CurrentRevision, conditionOf(got, pkgv1.Healthy)}, []any{true, "provider-kubernetes", "", "True "})
}

func TestAnEndpointOutlastsAReconcileThatFailedEarly(t *testing.T) {
	p := newProvider(t, "f", "f:v1", "", newRevision(t, "f:v1", pkgv1.RevisionActive, ""))
	p.pkg.GetStatus().Endpoint = "dns:///f"
	equal(t, "the endpoint", statusOf(p, imageResolver{}, outcome{wanted: errors.New("no")}).Endpoint, "dns:///f")
}

func TestACycleIsNamed(t *testing.T) {
	a := newProvider(t, "a", "a:v1.0.0", "", newRevision(t, "a:v1.0.0", pkgv1.RevisionInactive, dependsOn("b")))
	b := newProvider(t, "b", "b:v1.0.0", "", newRevision(t, "b:v1.0.0", pkgv1.RevisionInactive, dependsOn("a")))
	_, err := planDependencies(a, inventory{a, b}, imageResolver{}, time.Time{})
	equal(t, "Healthy", conditionOf(statusOf(a, imageResolver{}, outcome{wanted: err}), pkgv1.Healthy), "False dependency cycle: Provider a -> Provider b -> Provider a")
	equal(t, "the error to retry", message(retryable(err)), "")
}
