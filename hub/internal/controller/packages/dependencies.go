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

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/dependency"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// annotationChosen repeats the spec.package that the hub chose for a dependency. Once someone sets
// another, the hub no longer upgrades that package.
const annotationChosen = keys.StatePrefix + "chosen-package"

const restoreGrace = 5 * time.Minute

var notInLabel = regexp.MustCompile(`[^a-z0-9-]`)

// meetDependencies installs or upgrades what the wanted revision needs, and returns nil once all is in place.
func (p *pass) meetDependencies(ctx context.Context) error {
	routes, err := p.routes(ctx)
	if err != nil {
		return err
	}
	var graph dependency.Graph
	for _, e := range p.all {
		if e.present() {
			graph = append(graph, e.node(routes))
		}
	}
	plan, err := graph.Plan(p.node(routes))
	if err != nil {
		return waiting(err.Error())
	}
	if left := p.restoreLeft(); left > 0 && slices.ContainsFunc(plan.Install, func(i dependency.Install) bool { return i.Upgrade == nil }) {
		p.recheckIn = left
		return waitingf("it has been restored, and waits up to %s for its dependencies before it installs them anew", restoreGrace)
	}
	var failures []error
	for _, install := range plan.Install {
		k, err := p.installDependency(ctx, install)
		if err != nil {
			failures = append(failures, fmt.Errorf("dependency %s: %w", install.Package, err))
		}
		plan.Await = append(plan.Await, string(k.Kind)+" "+k.Name)
	}
	if len(failures) == 0 && len(plan.Await) > 0 {
		return waitingf("waiting for dependencies: %s", strings.Join(plan.Await, ", "))
	}
	return errors.Join(failures...)
}

// restoreLeft is how much longer a restored package waits for its dependencies. Installed anew they
// would be of the highest version, and the restore would then skip the ones that were in use.
func (p *pass) restoreLeft() time.Duration {
	if first := p.pkg.GetAnnotations()[keys.AnnotationFirstUID]; first == "" || first == string(p.pkg.GetUID()) {
		return 0
	}
	return restoreGrace - time.Since(p.pkg.GetCreationTimestamp().Time)
}

func (e *entry) node(routes routes) dependency.Package {
	spec := e.pkg.GetSpec()
	node := dependency.Package{
		Kind: e.Kind, Name: e.Name, Repository: routes.repository(spec.Package),
		Wanted:  versionOf(&pkgv1.RevisionSpec{Image: spec.Package}),
		Movable: e.pkg.GetAnnotations()[annotationChosen] == spec.Package,
	}
	wanted, active := e.wanted(), e.active()
	if wanted != nil {
		node.Wanted = versionOf(wanted.GetSpec())
	}
	if active != nil {
		node.Active = new(versionOf(active.GetSpec()))
	}
	if latest := cmp.Or(wanted, active); latest != nil && latest.GetSpec().Contents != nil && !spec.SkipDependencyResolution {
		for _, d := range latest.GetSpec().Contents.DependsOn {
			if builtIn(d.Kind, d.Package) == "" {
				node.Needs = append(node.Needs, dependency.Need{Dependency: d, Repository: routes.repository(d.Package)})
			}
		}
	}
	return node
}

func versionOf(spec *pkgv1.RevisionSpec) dependency.Version {
	_, tag, digest := xpkg.Split(spec.Image)
	return dependency.Version{Tag: tag, Digest: cmp.Or(digest, spec.Digest)}
}

func (p *pass) installDependency(ctx context.Context, install dependency.Install) (key, error) {
	from, err := p.locate(ctx, install.Package)
	if err != nil {
		return key{}, err
	}
	var tags []string
	separator := "@"
	if !xpkg.IsDigest(install.Version) {
		separator = ":"
		if tags, err = from.registry.Tags(ctx, from.ref.Context()); err != nil {
			return key{}, err
		}
	}
	version, err := install.Choose(tags)
	if err != nil {
		return key{}, err
	}
	choose := func(pkg pkgv1.Package) {
		pkg.GetSpec().Package = install.Package + separator + version
		setAnnotation(pkg, annotationChosen, pkg.GetSpec().Package)
	}
	if install.Upgrade != nil {
		e := p.all.get(key{install.Kind, install.Upgrade.Name})
		return e.key, p.patch(ctx, e.pkg, func() { choose(e.pkg) })
	}

	k := key{install.Kind, dependencyName(install.Package)}
	if e := p.all.get(k); e != nil && e.present() {
		return k, fmt.Errorf("%s %s is another package, %s: install this one under a name of your own", k.Kind, k.Name, e.pkg.GetSpec().Package)
	}
	pkg := typesOf(k.Kind).pkg
	pkg.SetName(k.Name)
	pkg.GetSpec().PackagePullSecrets = p.pkg.GetSpec().PackagePullSecrets
	choose(pkg)
	switch err := p.client.Create(ctx, pkg); {
	case apierrors.IsAlreadyExists(err):
		return k, nil // Another package got there first, or it is being deleted. Either brings an event.
	case err != nil:
		return k, fmt.Errorf("create %s %s: %w", k.Kind, k.Name, err)
	}
	return k, awaitCache(ctx, p.client, pkg)
}

// dependencyName is the repository's path as a DNS label. Compositions call Functions by that name.
func dependencyName(repository string) string {
	if ref, err := xpkg.ParseReference(repository, ""); err == nil {
		repository = ref.Context().RepositoryStr()
	}
	label := notInLabel.ReplaceAllString(strings.NewReplacer("/", "-", ".", "-").Replace(repository), "")
	return strings.Trim(label[:min(len(label), validation.DNS1123LabelMaxLength)], "-")
}
