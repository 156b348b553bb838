package packages

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// crossplaneVersion is the version of Crossplane against which a package's constraint is checked.
var crossplaneVersion = semver.MustParse("v1.20.11")

// chooseNamespace returns where packages run, and the revisions whose Deployments are elsewhere. Without
// a given namespace it prefers the one in which they run already, because starting a provider a second
// time would set two of them on the same cloud resources.
func chooseNamespace(given, hubNamespace string, deployments []metav1.PartialObjectMetadata) (namespace string, elsewhere map[lineage.ID]string) {
	running := map[lineage.ID]string{}
	for _, d := range deployments {
		if owner, ok := lineage.Controller(&d); ok && owner.Group == pkgv1.GroupVersion.Group {
			running[owner.ID()] = d.Namespace
		}
	}
	inUse := ""
	if namespaces := slices.Compact(slices.Sorted(maps.Values(running))); len(namespaces) == 1 {
		inUse = namespaces[0]
	}
	namespace = cmp.Or(given, inUse, hubNamespace)
	maps.DeleteFunc(running, func(_ lineage.ID, found string) bool { return found == namespace })
	return namespace, running
}

// skipInstall returns the outcome for a package that the hub need not install, or must leave alone.
func skipInstall(p *packageState, runsElsewhere map[lineage.ID]string) (_ outcome, skip bool) {
	if p.Kind == pkgv1.KindFunction && p.pkg.GetAnnotations()[pkgv1.AnnotationEndpoint] != "" {
		return outcome{notNeeded: "It runs elsewhere, at the endpoint in its annotation."}, true
	}
	if name := builtIn(p.Kind, p.pkg.GetSpec().Package); name != "" {
		return outcome{builtIn: name, notNeeded: "It is built into the hub, and nothing is pulled."}, true
	}
	for _, revision := range p.revisions {
		if namespace := runsElsewhere[lineage.To(pkgv1.GroupVersion.WithKind(p.revisionKind()), revision).ID()]; namespace != "" {
			return outcome{wanted: blocked.Waitingf("its Deployment is in the namespace %[1]s and is left alone: start the hub with --package-namespace=%[1]s", namespace)}, true
		}
	}
	return outcome{}, false
}

// A lookup says whether the registry is asked what spec.package points to.
type lookup int

const (
	noLookup lookup = iota
	// optionalLookup falls back on the known revision if the registry gives no answer.
	optionalLookup
	requiredLookup
)

// lookupVersion changes whenever packagePullPolicy Always calls for another lookup.
func lookupVersion(pkg pkgv1.Package) string {
	return fmt.Sprint(pkg.GetGeneration(), pkg.GetAnnotations())
}

// planLookup applies the pull policy. lookedUpAt is the lookupVersion of the last lookup, if any.
func planLookup(p *packageState, lookedUpAt string) (lookup, error) {
	spec, known := p.pkg.GetSpec(), p.wanted()
	pulled := known != nil && known.GetSpec().Contents != nil
	switch {
	case spec.Package == "":
		return noLookup, blocked.Waitingf("spec.package is empty")
	case !pulled && spec.PackagePullPolicy == corev1.PullNever:
		return noLookup, blocked.Waitingf("spec.packagePullPolicy is Never, and the hub has not pulled this package before")
	case !pulled:
		return requiredLookup, nil
	case spec.PackagePullPolicy == corev1.PullAlways && lookedUpAt != lookupVersion(p.pkg):
		return optionalLookup, nil
	}
	return noLookup, nil
}

// findRevision returns the revision for the digest that spec.package points to, or nil. One that Crossplane
// made has no digest, and is known by its image or its name.
func findRevision(p *packageState, digest string) pkgv1.Revision {
	image := p.pkg.GetSpec().Package
	if found := p.latest(func(s *pkgv1.RevisionSpec) bool { return s.Digest == digest || s.Digest == "" && s.Image == image }); found != nil {
		return found
	}
	if i := slices.IndexFunc(p.revisions, func(r pkgv1.Revision) bool { return r.GetName() == revisionName(p.Name, digest) }); i >= 0 {
		return p.revisions[i]
	}
	return nil
}

// revisionName has the form of Crossplane's, so that either finds the other's revisions.
func revisionName(pkg, digest string) string {
	_, hex, _ := strings.Cut(digest, ":")
	return strings.ReplaceAll(pkg[:min(len(pkg), 50)], ".", "-") + "-" + hex[:12]
}

// checkActivation returns why the package's spec keeps the hub from activating a revision, or nil.
func checkActivation(p *packageState, revision pkgv1.Revision) error {
	spec := p.pkg.GetSpec()
	if wants := revision.GetSpec().Contents.Crossplane; wants != "" && !spec.IgnoreCrossplaneConstraints {
		if constraint, err := semver.NewConstraint(wants); err != nil || !constraint.Check(crossplaneVersion) {
			return blocked.Waitingf("the package needs Crossplane %s, and Axle stands in for v%s; spec.ignoreCrossplaneConstraints installs it all the same",
				wants, crossplaneVersion)
		}
	}
	if spec.RevisionActivationPolicy == pkgv1.ActivateManual {
		return blocked.Waitingf("set spec.desiredState of %s %s to Active", p.revisionKind(), revision.GetName())
	}
	return nil
}

// A deactivation is the end of a revision that another has replaced.
type deactivation struct {
	revision pkgv1.Revision
	// dropped are its objects that the current revision does not have.
	dropped []pkgv1.ObjectReference
	// expired is true if it is beyond the history limit, and so is deleted too.
	expired bool
}

// planDeactivation returns the revisions besides current that are still active or have expired, latest first.
func planDeactivation(p *packageState, current pkgv1.Revision) (plan []deactivation) {
	limit, count := p.pkg.GetSpec().RevisionHistoryLimit, int64(0)
	for _, revision := range slices.Backward(p.revisions) {
		if revision == current || revision.GetDeletionTimestamp() != nil {
			continue
		}
		count++
		if expired := limit != nil && *limit > 0 && count > *limit; expired || isActive(revision.GetSpec()) {
			dropped := slices.DeleteFunc(slices.Clone(objectsOf(revision)), func(ref pkgv1.ObjectReference) bool { return hasObject(current, ref) })
			plan = append(plan, deactivation{revision, dropped, expired})
		}
	}
	return plan
}

// familyCRDs returns the CRDs of the other providers in a revision's family. Any package can claim a
// family, so its members must also share a registry and an organisation.
func familyCRDs(self key, revision pkgv1.Revision, all inventory, resolver imageResolver) (crds []string) {
	familyOf := func(r pkgv1.Revision) string {
		if r == nil || r.GetSpec().Contents == nil || r.GetSpec().Contents.Family == "" {
			return ""
		}
		return path.Dir(resolver.repository(r.GetSpec().Image)) + " " + r.GetSpec().Contents.Family
	}
	family := familyOf(revision)
	for _, other := range all {
		if family != "" && other.Kind == self.Kind && other.key != self && familyOf(other.active()) == family {
			crds = append(crds, crdsOf(other.active())...)
		}
	}
	return crds
}

func crdsOf(revision pkgv1.Revision) (names []string) {
	for _, ref := range objectsOf(revision) {
		if xpkg.KindOf(ref) == xpkg.CRD && checkGroup(ref.Name) == nil {
			names = append(names, ref.Name)
		}
	}
	return names
}

// checkAvailable returns a wait unless a Deployment has a pod up, or wants none.
func checkAvailable(d *appsv1.Deployment) error {
	available, why := false, "it is starting"
	for _, c := range d.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentAvailable:
			available = c.Status == corev1.ConditionTrue
			why = c.Message
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue,
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse:
			return blocked.Waitingf("Deployment %s/%s has failed: %s", d.Namespace, d.Name, c.Message)
		}
	}
	// A strategy that allows every pod to be down makes the condition true with none up.
	if !available || d.Status.AvailableReplicas == 0 && ptr.Deref(d.Spec.Replicas, 1) != 0 {
		return blocked.Waitingf("Deployment %s/%s is not available: %s", d.Namespace, d.Name, why)
	}
	return nil
}
