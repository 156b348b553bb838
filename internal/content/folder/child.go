package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/subprocess"
	"github.com/axle-hub/axle/internal/content/text"
)

// A request is what the parent asks of the child. Its fields are exported for encoding/gob.
type request struct {
	Dir     string
	Options Options
	// Setting arrives without its function, which gob leaves out.
	Setting Setting

	Capabilities capabilities.Capabilities
	// StopForCapabilities ends the build with errNeedsCapabilities at the first chart that mentions them.
	StopForCapabilities bool
}

var errNeedsCapabilities = errors.New("a chart asks for the cluster's capabilities")

// An event is one message from the child to the parent. Exactly one of its fields is set.
type event struct {
	// At is the file, chart or kustomization that is built next. If the child then dies, the error names it.
	At        string
	Resource  *Resource
	Generated generated.Record
	Err       *wireError
}

var job = subprocess.Job[request, event]{Name: "build", Do: func(repo fs.FS, req request, send func(event)) {
	archive.MaxDecompressedChartSize = maxTotalBytes
	serve(repo, req, send)
}}

func init() { job.ServeIfChild() }

// serve is the child's side of a build.
func serve(repo fs.FS, req request, send func(event)) {
	defer func() {
		// The panic's value is dropped, as it may quote a secret.
		if recover() != nil {
			send(event{Err: toWireError(fmt.Errorf("%s: the build crashed on this folder", req.Dir))})
		}
	}()
	b := &builder{reader: &reader{repo: repo}, request: req, send: send, defined: map[ID]manifest.Position{}}
	if err := b.build(); err != nil {
		send(event{Err: toWireError(err)})
	}
}

// maxErrorBytes bounds the message of a failed build, which may be a long chain of includes.
const maxErrorBytes = 1200

// sentinels are the errors that errors.Is can still find in an error that has come from the child.
var sentinels = []error{ErrMissing, errOutside, manifest.ErrRepeatedKey, manifest.ErrNotResource, errNeedsCapabilities, generated.ErrDamaged}

// A wireError is an error in a form that can be sent from the child to the parent.
type wireError struct {
	Text string
	// Sentinel is the index in sentinels of the error that it wraps, or -1.
	Sentinel int
	// Position and Reason are those of the manifest.Error that it wraps, if any.
	Position *manifest.Position
	Reason   string
}

func toWireError(err error) *wireError {
	w := &wireError{
		Text:     text.Shorten(err.Error(), maxErrorBytes),
		Sentinel: slices.IndexFunc(sentinels, func(sentinel error) bool { return errors.Is(err, sentinel) }),
	}
	if placed, ok := errors.AsType[*manifest.Error](err); ok {
		w.Position, w.Reason = &placed.Position, text.Shorten(placed.Err.Error(), maxErrorBytes)
	}
	return w
}

func (w *wireError) toError() error {
	var cause error
	if w.Sentinel >= 0 {
		cause = sentinels[w.Sentinel]
	}
	if w.Position != nil {
		cause = &manifest.Error{Position: *w.Position, Err: messageError{w.Reason, cause}}
	}
	return messageError{w.Text, cause}
}

// A messageError has its own message, and wraps a cause that may be nil.
type messageError struct {
	text  string
	cause error
}

func (e messageError) Error() string { return e.text }
func (e messageError) Unwrap() error { return e.cause }
