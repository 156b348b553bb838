package diff

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// An input is a field that a render can read: one of every resource of a kind, or one of a chart's values.
type input struct {
	kind schema.GroupKind
	// chart is the name of the chart's Source.
	chart string
	path  string
}

// An inputEdit returns what stands for an input's value.
type inputEdit func(in input, value any) any

// hubSpecFields are the fields of a claim or composite that the hub itself reads.
var hubSpecFields = sets.New("compositionRef", "compositionSelector", "compositionRevisionRef", "compositionRevisionSelector", "compositionUpdatePolicy",
	"compositeDeletePolicy", "resourceRef", "resourceRefs", "claimRef", "writeConnectionSecretToRef", "publishConnectionDetailsTo", "placement")

// editInputs edits a resource in place. It skips the fields that identify the resource or choose its spokes.
// A Secret is no input: its values are secret in any case.
func (h *hubState) editInputs(d manifest.Document, change inputEdit) {
	kind := d.GroupVersionKind().GroupKind()
	xrd, _ := h.xrds.Find(kind)
	if kind == kindSecret || isDefinition(d.Unstructured) && kind != kindEnvironment && kind != kindEnvironmentConfig {
		return
	}
	field.Rewrite(d.Object, func(at field.Path, value any) any {
		switch {
		case len(at) < 2, at[0] == "metadata" && at[1] != "annotations":
		case kind == kindEnvironment && at[1] != "values":
		case xrd != nil && at[0] == "spec" && hubSpecFields.Has(at[1]):
		default:
			return change(input{kind: kind, path: at.String()}, value)
		}
		return value
	})
}

// editValues edits a chart's values in place.
func (f sourceFolder) editValues(values map[string]any, change inputEdit) {
	field.Rewrite(values, func(at field.Path, value any) any {
		return change(input{chart: f.source.Name, path: at.String()}, value)
	})
}

// chartValues merges the values of a folder that is a chart. Those of its subcharts count as their text.
func (f sourceFolder) chartValues(repo fs.FS) (map[string]any, error) {
	if _, err := fs.Stat(repo, path.Join(f.dir, "Chart.yaml")); err != nil {
		return nil, err
	}
	var texts [][]byte
	for i, name := range append([]string{"values.yaml"}, f.options.ValuesFiles...) {
		text, err := fs.ReadFile(repo, path.Join(f.dir, name))
		if err != nil && (i > 0 || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		texts = append(texts, text)
	}
	values := map[string]any{}
	for _, text := range append(texts, f.options.Values) {
		docs, err := manifest.ParseMappings("values", text)
		if err != nil {
			return nil, err
		}
		for _, d := range docs {
			values = loader.MergeMaps(values, d.Object)
		}
	}
	return values, nil
}

// rebuild builds a chart with edited values. Its resources keep their names, by which they are compared.
func (f sourceFolder) rebuild(ctx context.Context, repo fs.FS, values map[string]any) (_ []manifest.Document, err error) {
	if f.options.Values, err = json.Marshal(values); err != nil {
		return nil, err
	}
	built, err := buildFolder(ctx, "", repo, f.dir, f.options, folder.Setting{Capabilities: f.capabilities})
	if err != nil {
		return nil, err
	}
	docs, err := built.Documents()
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(docs, f.docs, func(a, b manifest.Document) bool { return a.File == b.File && a.GetKind() == b.GetKind() }) {
		return nil, errors.New("the chart gives other resources")
	}
	for i, d := range docs {
		d.SetName(f.docs[i].GetName())
		d.SetNamespace(f.docs[i].GetNamespace())
	}
	return docs, nil
}

// loadEdited is load for edited copies of what was loaded before. Only the origins are then predicted.
func (p *prediction) loadEdited(definitionsOnDisk []manifest.Document, folders []sourceFolder, origins sets.Set[folder.ID]) {
	for _, d := range slices.Backward(definitionsOnDisk) {
		_ = p.add(d) // as in load
	}
	wanted := sets.New[folder.ID]()
	for id := range origins {
		wanted.Insert(withoutNamespace(id))
	}
	for _, f := range folders {
		for _, d := range f.docs {
			_ = p.add(d) // After an error, what needs the definition renders nothing, and counts as changed.
		}
		f.docs = slices.DeleteFunc(slices.Clone(f.docs), func(d manifest.Document) bool { return !wanted.Has(withoutNamespace(folder.IDOf(d.Unstructured))) })
		p.folders = append(p.folders, f)
	}
}

// withoutNamespace matches a resource in a folder with its origin, which may have been given a namespace.
func withoutNamespace(id folder.ID) folder.ID {
	id.Namespace = ""
	return id
}

// editedCopies returns copies of documents after a change to each.
func editedCopies(docs []manifest.Document, change func(manifest.Document)) []manifest.Document {
	docs = slices.Clone(docs)
	for i := range docs {
		docs[i].Unstructured = docs[i].DeepCopy()
		change(docs[i])
	}
	return docs
}

func (in input) compare(other input) int {
	return strings.Compare(in.chart+in.kind.String()+" "+in.path, other.chart+other.kind.String()+" "+other.path)
}
