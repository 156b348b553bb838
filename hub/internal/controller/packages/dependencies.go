package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/dependency"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// annotationChosen repeats the spec.package that the hub chose for a dependency. Once someone sets
// another, the hub no longer upgrades that package.
const annotationChosen = keys.StatePrefix + "chosen-package"

// restoreGrace is how long a restored package waits for its missing dependencies. Installed anew they would
// be of the highest version, and the restore would then skip the versions that were in use.
const restoreGrace = 5 * time.Minute

var notInLabel = regexp.MustCompile(`[^a-z0-9-]`)

// planDependencies returns the next steps for a package's dependencies, or a wait if none can be taken.
func planDependencies(p *packageState, all inventory, resolver imageResolver, now time.Time) (dependency.Plan, error) {
	var graph dependency.Graph
	for _, other := range all {
		if other.present() {
			graph = append(graph, nodeOf(other, resolver))
		}
	}
	plan, err := graph.Plan(nodeOf(p, resolver))
	if err != nil {
		return dependency.Plan{}, blocked.Waitingf("%v", err)
	}
	firstUID := p.pkg.GetAnnotations()[keys.AnnotationFirstUID]
	restored := firstUID != "" && firstUID != string(p.pkg.GetUID())
	missing := slices.ContainsFunc(plan.Install, func(i dependency.Install) bool { return i.Upgrade == nil })
	if left := restoreGrace - now.Sub(p.pkg.GetCreationTimestamp().Time); restored && missing && left > 0 {
		return dependency.Plan{}, blocked.WaitingUpTo(left, "it has been restored, and waits up to %s for its dependencies before it installs them anew", restoreGrace)
	}
	return plan, nil
}

func nodeOf(p *packageState, resolver imageResolver) dependency.Package {
	spec := p.pkg.GetSpec()
	node := dependency.Package{
		Kind: p.Kind, Name: p.Name, Repository: resolver.repository(spec.Package),
		Wanted:  versionOf(&pkgv1.RevisionSpec{Image: spec.Package}),
		Movable: p.pkg.GetAnnotations()[annotationChosen] == spec.Package,
	}
	wanted, active := p.wanted(), p.active()
	if wanted != nil {
		node.Wanted = versionOf(wanted.GetSpec())
	}
	if active != nil {
		node.Active = new(versionOf(active.GetSpec()))
	}
	if latest := cmp.Or(wanted, active); latest != nil && latest.GetSpec().Contents != nil && !spec.SkipDependencyResolution {
		for _, d := range latest.GetSpec().Contents.DependsOn {
			if builtIn(d.Kind, d.Package) == "" {
				node.Needs = append(node.Needs, dependency.Need{Dependency: d, Repository: resolver.repository(d.Package)})
			}
		}
	}
	return node
}

func versionOf(spec *pkgv1.RevisionSpec) dependency.Version {
	_, tag, digest := xpkg.Split(spec.Image)
	return dependency.Version{Tag: tag, Digest: cmp.Or(digest, spec.Digest)}
}

// installDependencies creates and upgrades the packages that the wanted revision depends on, and returns
// nil once all are in place.
func (in *installer) installDependencies(ctx context.Context) error {
	plan, err := planDependencies(in.packageState, in.all, in.images.resolver, time.Now())
	if err != nil {
		return err
	}
	var failures []error
	for _, install := range plan.Install {
		k, err := in.installDependency(ctx, install)
		if err != nil {
			failures = append(failures, fmt.Errorf("dependency %s: %w", install.Package, err))
		}
		plan.Await = append(plan.Await, string(k.Kind)+" "+k.Name)
	}
	if len(failures) == 0 && len(plan.Await) > 0 {
		return blocked.Waitingf("waiting for dependencies: %s", strings.Join(plan.Await, ", "))
	}
	return errors.Join(failures...)
}

func (in *installer) installDependency(ctx context.Context, install dependency.Install) (key, error) {
	ref, registry, err := in.images.login(ctx, install.Package)
	if err != nil {
		return key{}, err
	}
	var tags []string
	separator := "@"
	if !xpkg.IsDigest(install.Version) {
		separator = ":"
		if tags, err = registry.Tags(ctx, ref.Context()); err != nil {
			return key{}, err
		}
	}
	version, err := install.Choose(tags)
	if err != nil {
		return key{}, err
	}
	setVersion := func(pkg pkgv1.Package) {
		pkg.GetSpec().Package = install.Package + separator + version
		setAnnotation(pkg, annotationChosen, pkg.GetSpec().Package)
	}
	if install.Upgrade != nil {
		other := in.all.get(key{install.Kind, install.Upgrade.Name})
		return other.key, in.hub.patch(ctx, other.pkg, func() { setVersion(other.pkg) })
	}

	k := key{install.Kind, dependencyName(install.Package)}
	if other := in.all.get(k); other != nil && other.present() {
		return k, fmt.Errorf("%s %s is another package, %s: install this one under a name of your own", k.Kind, k.Name, other.pkg.GetSpec().Package)
	}
	pkg := typesOf(k.Kind).pkg
	pkg.SetName(k.Name)
	pkg.GetSpec().PackagePullSecrets = in.pkg.GetSpec().PackagePullSecrets
	setVersion(pkg)
	// If it exists, another package got there first, or it is being deleted. Either brings an event.
	return k, client.IgnoreAlreadyExists(in.hub.create(ctx, string(k.Kind), pkg))
}

// dependencyName is the repository's path as a DNS label. Compositions call Functions by that name.
func dependencyName(repository string) string {
	if ref, err := xpkg.ParseReference(repository, ""); err == nil {
		repository = ref.Context().RepositoryStr()
	}
	// Crossplane shortens the path before it drops what a label cannot have.
	repository = repository[:min(len(repository), validation.DNS1123LabelMaxLength)]
	return strings.Trim(notInLabel.ReplaceAllString(strings.NewReplacer("/", "-", ".", "-").Replace(repository), ""), "-")
}
