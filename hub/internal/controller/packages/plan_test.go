package packages

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

func TestPackagesStayWhereTheyAlreadyRun(t *testing.T) {
	revision := newRevision(t, "aws:v1", pkgv1.RevisionActive, "")
	running := []metav1.PartialObjectMetadata{
		{ObjectMeta: metav1.ObjectMeta{Namespace: "crossplane-system", OwnerReferences: []metav1.OwnerReference{controllerRef("ProviderRevision", revision)}}},
		{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}},
	}
	for name, c := range map[string]struct {
		given       string
		deployments []metav1.PartialObjectMetadata
		want        string
		leftAlone   bool
	}{
		"nothing runs":               {want: "hub"},
		"Crossplane's provider runs": {deployments: running, want: "crossplane-system"},
		"another namespace is given": {given: "packages", deployments: running, want: "packages", leftAlone: true},
	} {
		got, elsewhere := chooseNamespace(c.given, "hub", c.deployments)
		o, skip := skipInstall(newProvider(t, "aws", "aws:v1", "", revision), elsewhere)
		equal(t, name, []any{got, skip, strings.Contains(message(o.wanted), "--package-namespace=crossplane-system")}, []any{c.want, c.leftAlone, c.leftAlone})
	}
}

func TestThePullPolicyDecidesWhenTheRegistryIsAsked(t *testing.T) {
	for name, c := range map[string]struct {
		policy, image string
		lookedUp      bool
		want          lookup
		waits         bool
	}{
		"a new image":             {policy: "IfNotPresent", image: "aws:v2", want: requiredLookup},
		"a known image":           {policy: "IfNotPresent", image: "aws:v1"},
		"a new image, never":      {policy: "Never", image: "aws:v2", waits: true},
		"a known image, never":    {policy: "Never", image: "aws:v1"},
		"always, after a restart": {policy: "Always", image: "aws:v1", want: optionalLookup},
		"always, a second time":   {policy: "Always", image: "aws:v1", lookedUp: true},
	} {
		p, last := newProvider(t, "aws", c.image, "packagePullPolicy: "+c.policy, newRevision(t, "aws:v1", pkgv1.RevisionActive, "")), ""
		if c.lookedUp {
			last = lookupVersion(p.pkg)
		}
		got, err := planLookup(p, last)
		equal(t, name, []any{got, blocked.IsWaiting(err)}, []any{c.want, c.waits})
	}
}

func TestARevisionIsFoundByDigestImageOrName(t *testing.T) {
	const digest = "sha256:0123456789abcdef"
	for revision, want := range map[string]bool{
		`{spec: {digest: "` + digest + `"}}`:                                  true,
		`{spec: {image: "` + repository + `aws:v1"}}`:                         true,
		`{metadata: {name: aws-0123456789ab}}`:                                true,
		`{spec: {image: "` + repository + `aws:v1", digest: "sha256:moved"}}`: false,
	} {
		equal(t, revision, findRevision(newProvider(t, "aws", "aws:v1", "", parse[*pkgv1.ProviderRevision](t, revision)), digest) != nil, want)
	}
}

func TestWhatKeepsARevisionFromBeingActivated(t *testing.T) {
	for _, c := range []struct{ spec, contents, want string }{
		{"", "crossplane: '>=v1.14'", ""},
		{"", "crossplane: '>=v2.0.0'", "the package needs Crossplane >=v2.0.0"},
		{"ignoreCrossplaneConstraints: true", "crossplane: '>=v2.0.0'", ""},
		{"revisionActivationPolicy: Manual", "", "set spec.desiredState of ProviderRevision aws:v1 to Active"},
	} {
		got, _, _ := strings.Cut(message(checkActivation(newProvider(t, "aws", "aws:v1", c.spec), newRevision(t, "aws:v1", pkgv1.RevisionInactive, c.contents))), ",")
		equal(t, c.spec+c.contents, got, c.want)
	}
}

func TestOlderRevisionsAreDeactivatedAndExpire(t *testing.T) {
	for limit, want := range map[int][]string{
		0: {"aws:v2 drops 1, expired false"},
		1: {"aws:v2 drops 1, expired false", "aws:v1 drops 0, expired true"},
	} {
		p := newProvider(t, "aws", "aws:v3", fmt.Sprint("revisionHistoryLimit: ", limit),
			newRevision(t, "aws:v1", pkgv1.RevisionInactive, crds("kept")),
			newRevision(t, "aws:v2", pkgv1.RevisionActive, crds("kept", "dropped")),
			newRevision(t, "aws:v3", pkgv1.RevisionActive, crds("kept")))
		var got []string
		for _, d := range planDeactivation(p, p.active()) {
			got = append(got, fmt.Sprintf("%s drops %d, expired %t", d.revision.GetName(), len(d.dropped), d.expired))
		}
		equal(t, fmt.Sprint("limit ", limit), got, want)
		equal(t, "switching", p.switching(), true)
	}
}

func TestAFamilyNeedsOneOrganisationAndSharesNoReservedKind(t *testing.T) {
	member := func(name, image, family string, kinds ...string) *packageState {
		return newProvider(t, name, image, "", newRevision(t, image, pkgv1.RevisionActive, "family: '"+family+"', "+crds(kinds...)))
	}
	all := inventory{
		member("self", "self:v1", "aws", "own.example.org"),
		member("sibling", "sibling:v1", "aws", "shared.example.org", "objects.kubernetes.crossplane.io"),
		member("stranger", "other/stranger:v1", "aws", "foreign.example.org"),
		member("alone", "alone:v1", "", "alone.example.org"),
		member("also-alone", "also:v1", "", "also.example.org"),
	}
	equal(t, "a member's", familyCRDs(all[0].key, all[0].active(), all, imageResolver{}), []string{"shared.example.org"})
	equal(t, "those of a provider with no family", familyCRDs(all[3].key, all[3].active(), all, imageResolver{}), nil)
}

func TestADeploymentIsAvailableOnlyWithAPodUp(t *testing.T) {
	const available = "conditions: [{type: Available, status: 'True', message: fine}]"
	for deployment, want := range map[string]string{
		"status: {}": "is not available: it is starting",
		"status: {availableReplicas: 1, " + available + "}":                           "",
		"status: {" + available + "}":                                                 "is not available: fine",
		"spec: {replicas: 0}, status: {" + available + "}":                            "",
		"status: {conditions: [{type: Progressing, status: 'False', message: late}]}": "has failed: late",
	} {
		err := checkAvailable(parse[*appsv1.Deployment](t, "{metadata: {namespace: hub, name: d}, "+deployment+"}"))
		equal(t, deployment, strings.TrimPrefix(message(err), "Deployment hub/d "), want)
	}
}

func dependsOn(name string) string {
	return "dependsOn: [{kind: Provider, package: " + repository + name + ", version: '*'}]"
}

func TestARestoredPackageWaitsForMissingDependencies(t *testing.T) {
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		firstUID  string
		age, wait time.Duration
	}{
		"new":               {firstUID: "u"},
		"just restored":     {firstUID: "earlier", age: time.Minute, wait: restoreGrace - time.Minute},
		"restored long ago": {firstUID: "earlier", age: restoreGrace},
	} {
		p := newProvider(t, "a", "a:v1.0.0", "", newRevision(t, "a:v1.0.0", pkgv1.RevisionInactive, dependsOn("b")))
		p.pkg.SetCreationTimestamp(metav1.NewTime(created))
		setAnnotation(p.pkg, keys.AnnotationFirstUID, c.firstUID)
		plan, err := planDependencies(p, inventory{p}, imageResolver{}, created.Add(c.age))
		var wait time.Duration
		if err != nil {
			wait = blocked.As(err).RecheckAfter
		}
		equal(t, name, []any{wait, len(plan.Install) == 1}, []any{c.wait, c.wait == 0})
	}
}

func TestRemovalKeepsWhatIsInUseOrCannotBeChecked(t *testing.T) {
	crd := func(name, strategy string) *unstructured.Unstructured {
		return parse[*unstructured.Unstructured](t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: `+name+`}, spec: {conversion: {strategy: `+strategy+`}}}`)
	}
	plan := &removalPlan{cause: deletion.ByName}
	err := errors.Join(
		plan.add(crd("unused", "Webhook"), false, nil),
		plan.add(crd("used", "None"), true, nil),
		plan.add(crd("converted", "Webhook"), true, nil),
		plan.add(crd("forbidden", "Webhook"), false, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))),
		plan.add(crd("unknown", "None"), false, errors.New("timeout")))
	equal(t, "the error", message(err), "find out whether CustomResourceDefinition unknown is in use: timeout")
	equal(t, "unused", plan.unused, []*unstructured.Unstructured{crd("unused", "Webhook")})
	equal(t, "kept", strings.ReplaceAll(summarize(plan.kept), "CustomResourceDefinition ", ""), "used, converted, forbidden")
	equal(t, "in need of conversion", plan.needConversion, []string{"converted"})
}
