package folder

import (
	"encoding/json"

	"github.com/axle-hub/axle/internal/content/manifest"
)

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
