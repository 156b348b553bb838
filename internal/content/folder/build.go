package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/subprocess"
)

// A Setting is what charts are given beside their values. With the zero value they see Helm's default
// capabilities, and make new random values.
type Setting struct {
	// Capabilities is called only if a chart mentions them.
	Capabilities func() (capabilities.Capabilities, error)
	// Keep has charts use the values in Generated, and the build return them with the new ones.
	Keep      bool
	Generated generated.Record
	// Applied are resources as JSON, from a build that kept no values. Theirs are taken over.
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
// chart found there is built as such. One tenant's builds take turns.
func Build(ctx context.Context, tenant string, repo fs.FS, dir string, opts Options, setting Setting) (*Built, error) {
	o := request{Dir: dir, Options: opts, Keep: setting.Keep, Generated: setting.Generated, Applied: setting.Applied, StopForCapabilities: setting.Capabilities != nil}
	built, err := o.run(ctx, tenant, repo)
	if !errors.Is(err, errNeedsCapabilities) {
		return built, err
	}
	if o.Capabilities, err = setting.Capabilities(); err != nil {
		return nil, err
	}
	o.StopForCapabilities = false
	return o.run(ctx, tenant, repo)
}

func (o request) run(ctx context.Context, tenant string, repo fs.FS) (*Built, error) {
	parts, err := job.Run(ctx, tenant, repo, o)
	built, at := &Built{}, o.Dir
	for _, p := range parts {
		switch {
		case p.Err != nil:
			return nil, p.Err.toError()
		case p.Resource != nil:
			built.Resources = append(built.Resources, p.Resource)
		case p.Generated != nil:
			built.Generated = p.Generated
		default:
			at = p.At
		}
	}
	switch {
	case err == nil:
		return built, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &manifest.Error{Position: manifest.Position{File: at}, Err: fmt.Errorf("the build %w", err)}
}

// A Resource is a document in the form that takes least memory.
type Resource struct {
	JSON []byte
	// Values counts the mappings, lists and scalars in it.
	Values  int
	File    string
	Outline manifest.Outline
	// Generates is true if it is from a chart that has generated values to keep.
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

type request struct {
	Dir     string
	Options Options

	Keep      bool
	Generated generated.Record
	Applied   [][]byte

	Capabilities capabilities.Capabilities
	// StopForCapabilities ends the build at the first chart that needs Capabilities.
	StopForCapabilities bool
}

var errNeedsCapabilities = errors.New("a chart asks for the cluster's capabilities")

// newKeeper returns nil if nothing is to be kept.
func (o request) newKeeper() (*generated.Keeper, error) {
	if !o.Keep {
		return nil, nil
	}
	return generated.NewKeeper(o.Generated, cmp.Or(o.Options.Namespace, "default"), o.Applied)
}

// A event of a build's answer has one of its fields.
type event struct {
	// At is the file, chart or kustomization that is built next, and to blame if the child then ends.
	At        string
	Resource  *Resource
	Generated generated.Record
	Err       *wireError
}

var job = subprocess.Job[request, event]{Name: "build", Do: func(repo fs.FS, o request, answer func(event)) {
	defer func() {
		if recover() != nil {
			// What it panicked with may quote a secret.
			answer(event{Err: toWireError(fmt.Errorf("%s: the build crashed on this folder", o.Dir))})
		}
	}()
	archive.MaxDecompressedChartSize = maxTotalBytes
	b := &builder{reader: &reader{repo: repo}, request: o, send: answer, defined: map[ID]manifest.Position{}}
	if err := b.build(); err != nil {
		answer(event{Err: toWireError(err)})
	}
}}

func init() { job.ServeIfChild() }

// sentinels are the errors that errors.Is still finds after they have left the child.
var sentinels = []error{ErrMissing, errOutside, manifest.ErrRepeatedKey, manifest.ErrNotResource, errNeedsCapabilities, generated.ErrDamaged}

// A wireError is an error on its way from the child.
type wireError struct {
	Text string
	// Sentinel is a place in kinds, or -1.
	Sentinel int
	// Position and Reason are those of a manifest.Error in it.
	Position *manifest.Position
	Reason   string
}

func toWireError(err error) *wireError {
	f := &wireError{Text: shorten(err.Error()), Sentinel: slices.IndexFunc(sentinels, func(kind error) bool { return errors.Is(err, kind) })}
	if placed, ok := errors.AsType[*manifest.Error](err); ok {
		f.Position, f.Reason = &placed.Position, shorten(placed.Err.Error())
	}
	return f
}

// shorten cuts the middle out of a long message, such as a chain of includes.
func shorten(text string) string {
	const keep = 600
	if len(text) <= 2*keep {
		return text
	}
	return strings.ToValidUTF8(text[:keep]+" … "+text[len(text)-keep:], "")
}

func (f *wireError) toError() error {
	var cause error
	if f.Sentinel >= 0 {
		cause = sentinels[f.Sentinel]
	}
	if f.Position != nil {
		cause = &manifest.Error{Position: *f.Position, Err: messageError{f.Reason, cause}}
	}
	return messageError{f.Text, cause}
}

// messageError has a text of its own, and a cause that may be nil.
type messageError struct {
	text  string
	cause error
}

func (r messageError) Error() string { return r.text }
func (r messageError) Unwrap() error { return r.cause }
