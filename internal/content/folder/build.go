package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/manifest"
)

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
