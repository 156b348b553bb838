// Package folder builds one folder of a repository into resources. The folder is plain YAML or JSON, a
// kustomization or a Helm chart. A build runs in a child process, so that its cost is bounded. It starts no other
// program, uses no network, and reads nothing outside the repository.
//
// Start at Build, which is the parent's side. child.go has what the two processes exchange. In the child,
// builder.go walks the folder, and hands over to chart.go and kustomize.go.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/konfig"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// ErrMissing means that the repository has no such folder. Git keeps no empty folders, so this is
// also what removing a folder's last file looks like.
var ErrMissing = errors.New("the repository has no such folder")

// Options are a build's input beside the files. The zero value is usable.
type Options struct {
	// Namespace is a chart's .Release.Namespace. The default is "default".
	Namespace string
	// ReleaseName is a chart's .Release.Name. The default is the chart's name.
	ReleaseName string
	// ValuesFiles are merged over a chart's own values, in order. Paths start at the chart.
	ValuesFiles []string
	// Values is JSON or YAML that is merged last.
	Values []byte
}

// IsPlain reports whether dir is neither a kustomization nor a chart.
func IsPlain(repo fs.FS, dir string) bool {
	return !isKustomization(repo, dir) && !IsChart(repo, dir)
}

// IsChart reports whether dir is a Helm chart.
func IsChart(repo fs.FS, dir string) bool { return exists(repo, dir, chartFile) }

func isKustomization(repo fs.FS, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return exists(repo, dir, name) })
}

func exists(repo fs.FS, dir, name string) bool {
	_, err := fs.Lstat(repo, path.Join(dir, name))
	return err == nil
}

// ForSource returns the folder and the options that a Source builds with. env is its Environment,
// or nil. Options.Namespace is also the namespace for resources that name none.
func ForSource(src *fleet.Source, env *fleet.Environment) (string, Options) {
	opts := Options{Namespace: "default", ReleaseName: src.Name}
	if env != nil {
		opts.Namespace = env.ClaimNamespaces()[0]
	}
	if len(src.Spec.Namespaces) > 0 {
		opts.Namespace = src.Spec.Namespaces[0]
	}
	opts.Namespace = cmp.Or(src.Spec.Namespace, opts.Namespace)
	if helm := src.Spec.Helm; helm != nil {
		opts.ReleaseName = cmp.Or(helm.ReleaseName, opts.ReleaseName)
		opts.ValuesFiles = helm.ValuesFiles
		if helm.Values != nil {
			opts.Values = helm.Values.Raw
		}
	}
	return path.Clean(src.Spec.Path), opts
}

// A Setting is what charts are given besides their values. With the zero value they see Helm's default
// capabilities, and generate new random values.
type Setting struct {
	// Capabilities is called only if a chart mentions them.
	Capabilities func() (capabilities.Capabilities, error)
	// Keep makes charts reuse the values in Generated, and makes the build return those along with any new ones.
	Keep      bool
	Generated generated.Record
	// Applied are resources, as JSON, from an earlier build that kept no values. The generated values in them are
	// reused.
	Applied [][]byte
}

// Built is the result of a build.
type Built struct {
	Resources []*Resource
	// Generated is for the next build's Setting.
	Generated generated.Record
}

// Documents decodes the resources.
func (b *Built) Documents() (_ []manifest.Document, err error) {
	docs := make([]manifest.Document, len(b.Resources))
	for i, res := range b.Resources {
		if docs[i], err = res.Document(); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

// Build returns the resources of dir, a slash-separated path from the top of repo. Positions and
// errors name files in the same way. If repo has symbolic links it must be an fs.ReadLinkFS, as
// os.DirFS is.
//
// A plain folder is read with all that is below it but for hidden names, and a kustomization or
// chart found there is built as such. One tenant's builds run one at a time.
func Build(ctx context.Context, tenant string, repo fs.FS, dir string, opts Options, setting Setting) (*Built, error) {
	return buildWith(ctx, func(req request) ([]event, error) { return job.Run(ctx, tenant, repo, req) }, dir, opts, setting)
}

// buildWith is Build, with run in place of the child process. It first builds without the cluster's
// capabilities, which cost requests to the cluster, and builds again only if a chart needs them.
func buildWith(ctx context.Context, run func(request) ([]event, error), dir string, opts Options, setting Setting) (*Built, error) {
	req := request{Dir: dir, Options: opts, Setting: setting, StopForCapabilities: setting.Capabilities != nil}
	events, err := run(req)
	built, err := assemble(ctx, dir, events, err)
	if !errors.Is(err, errNeedsCapabilities) {
		return built, err
	}
	if req.Capabilities, err = setting.Capabilities(); err != nil {
		return nil, err
	}
	req.StopForCapabilities = false
	events, err = run(req)
	return assemble(ctx, dir, events, err)
}

// assemble turns the events of a child into a result. If the child did not finish, runErr says why, and
// the error names the file that it was building.
func assemble(ctx context.Context, dir string, events []event, runErr error) (*Built, error) {
	built, at := &Built{}, dir
	for _, e := range events {
		switch {
		case e.Err != nil:
			return nil, e.Err.toError()
		case e.Resource != nil:
			built.Resources = append(built.Resources, e.Resource)
		case e.Generated != nil:
			built.Generated = e.Generated
		default:
			at = e.At
		}
	}
	switch {
	case runErr == nil:
		return built, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &manifest.Error{Position: manifest.Position{File: at}, Err: fmt.Errorf("the build %w", runErr)}
}

// A Resource is a document in the form that takes least memory.
type Resource struct {
	JSON []byte
	// Values counts the mappings, lists and scalars in it.
	Values  int
	File    string
	Outline manifest.Outline
	// Generates is true if the resource is from a chart that generates values, such as random passwords.
	Generates bool
}

// Encoded implements generated.Resource.
func (r *Resource) Encoded() []byte { return r.JSON }

// Document decodes the resource.
func (r *Resource) Document() (manifest.Document, error) {
	d := manifest.Document{Unstructured: &unstructured.Unstructured{}, File: r.File}.WithOutline(r.Outline)
	if err := kjson.Unmarshal(r.JSON, &d.Object); err != nil {
		return d, d.Errorf("", "%w", err)
	}
	return d, nil
}
