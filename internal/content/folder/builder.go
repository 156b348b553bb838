package folder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// A builder is the state of one build in the child.
type builder struct {
	*reader
	request
	keeper  *generated.Keeper // nil if no values are kept
	send    func(event)
	total   outputSize
	defined map[ID]manifest.Position
	// needsCapabilities is true once a chart's files or values have mentioned them.
	needsCapabilities bool
}

// build sends the resources of the requested folder, and then the generated values that are to be kept.
func (b *builder) build() (err error) {
	if b.Setting.Keep {
		namespace := cmp.Or(b.Options.Namespace, "default")
		if b.keeper, err = generated.NewKeeper(b.Setting.Generated, namespace, b.Setting.Applied); err != nil {
			return err
		}
	}
	if err := b.buildRoot(b.Dir); err != nil || b.keeper == nil {
		return err
	}
	record, err := b.keeper.Record()
	if err != nil {
		return fmt.Errorf("%s: %w", b.Dir, err)
	} else if len(record) > 0 {
		b.send(event{Generated: record})
	}
	return nil
}

func (b *builder) buildRoot(dir string) error {
	actual, info, err := b.resolve(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", dir, ErrMissing)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file, not a folder", dir)
	}
	return b.buildFolder(actual, nil)
}

// buildFolder builds dir, whose path has no symbolic link in it. above are the folders that led to it.
func (b *builder) buildFolder(dir string, above []string) error {
	switch chart, kustomization := IsChart(b.repo, dir), isKustomization(b.repo, dir); {
	case chart && kustomization:
		return fmt.Errorf("%s has both a %s and a kustomization: keep one", dir, chartFile)
	case chart:
		b.send(event{At: dir})
		return b.buildChart(dir)
	case kustomization:
		b.send(event{At: dir})
		return b.buildKustomization(dir)
	}
	hidden := func(name string, _ fs.FileInfo) bool { return strings.HasPrefix(path.Base(name), ".") }
	return b.forEachEntry(dir, above, hidden, func(name, actual string, info fs.FileInfo) error {
		if info.IsDir() {
			return b.buildFolder(actual, append(above, dir))
		}
		if !manifest.HasExtension(name) {
			return nil
		}
		b.send(event{At: name})
		data, err := b.read(name)
		if err != nil {
			return err
		}
		docs, err := manifest.ParseStrict(name, data)
		if err != nil {
			return err
		}
		return b.add(docs...)
	})
}

// add sends finished resources to the parent. The builder keeps none, so a plain folder takes only the memory of
// one file.
func (b *builder) add(docs ...manifest.Document) error {
	for _, d := range docs {
		if err := b.addOne(d, false); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addOne(d manifest.Document, generates bool) error {
	res, err := b.total.encode(d)
	if err != nil {
		return err
	}
	// Only the position is kept, since the document would hold on to its whole file.
	id := IDOf(d.Unstructured)
	if first, twice := b.defined[id]; twice {
		return definedTwice(d, first)
	}
	b.defined[id], res.Generates = d.Position(), generates
	b.send(event{Resource: res})
	return nil
}

// Limits on one resource.
const (
	// MaxResourceBytes is of JSON, and is the most that an API server takes in a request.
	MaxResourceBytes = 3 << 20
	// MaxResourceValues bounds what decoding costs: a value of 3 bytes can take 400 in memory.
	MaxResourceValues = 100_000
)

// Limits on one build, beside those of its process.
const (
	maxFileBytes  = 8 << 20
	maxTotalBytes = 32 << 20 // of the files that are read, and also of the resources
	maxFiles      = 50_000
	maxResources  = 10_000
	maxValues     = 2_000_000
	// maxKustomizeResources is lower because kustomize compares each resource with every other.
	maxKustomizeResources = 1000
)

// An outputSize adds up the resources of one build, for its limits.
type outputSize struct{ resources, bytes, values int }

// encode turns a document into a Resource and counts it. It refuses malformed metadata, and what exceeds a limit.
func (t *outputSize) encode(d manifest.Document) (*Resource, error) {
	if err := checkIdentity(d); err != nil {
		return nil, err
	}
	if t.resources++; t.resources > maxResources {
		return nil, d.Errorf("", "the folder has more than the limit of %d resources", maxResources)
	}
	values := countValues(d.Object)
	if values > MaxResourceValues {
		return nil, d.Errorf("", "%s has more than the limit of %d values", IDOf(d.Unstructured), MaxResourceValues)
	}
	text, err := json.Marshal(d.Object)
	t.bytes, t.values = t.bytes+len(text), t.values+values
	switch {
	case err != nil:
		return nil, d.Errorf("", "%w", err)
	case len(text) > MaxResourceBytes:
		return nil, d.Errorf("", "%s is larger than the limit of %d MiB for a resource", IDOf(d.Unstructured), MaxResourceBytes>>20)
	case t.bytes > maxTotalBytes:
		return nil, d.Errorf("", "the folder's resources are larger than the limit of %d MiB", maxTotalBytes>>20)
	case t.values > maxValues:
		return nil, d.Errorf("", "the folder's resources have more than the limit of %d values", maxValues)
	}
	return &Resource{JSON: text, Values: values, File: d.File, Outline: d.Outline(MaxResourceValues)}, nil
}

func countValues(value any) int {
	n := 1
	switch v := value.(type) {
	case map[string]any:
		for _, field := range v {
			n += countValues(field)
		}
	case []any:
		for _, item := range v {
			n += countValues(item)
		}
	}
	return n
}
