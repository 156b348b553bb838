package diff

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// maxScannedBytes is the size of the largest file whose words are read. The words of a larger one
// count as computed by a template, and are hidden.
const maxScannedBytes = 1 << 20

// secretSources says where the Secrets of one state of a repository come from.
type secretSources struct {
	*prediction
	// hasSecrets is true if the repository holds a Secret, or a Composition that may make one.
	hasSecrets bool
	// secretValues has the sorted values of the Secrets that each origin leads to.
	secretValues map[folder.ID][]string
	// templated are the origins that pass through a Composition or a chart that makes a Secret.
	templated sets.Set[folder.ID]
	// untraceable are the origins for which rendering again cannot show what feeds the Secret.
	untraceable sets.Set[folder.ID]
	// charts has the values of each folder that is a chart, by its Source's name. secretCharts are those that make a Secret.
	charts       map[string]map[string]any
	secretCharts sets.Set[string]
	// enumValues are the values that definitions list. They are not scrambled, since any other
	// value would only fail the render.
	enumValues sets.Set[string]
}

func (p *prediction) secretsByOrigin() map[folder.ID][]string {
	made := map[folder.ID][]string{}
	for _, deliveries := range p.delivered {
		for _, d := range deliveries {
			if values := redact.ValuesOfSecrets(d.manifest); len(values) > 0 {
				made[d.origin] = append(made[d.origin], values...)
			}
		}
	}
	for _, r := range p.renders {
		for _, value := range r.connectionDetails {
			made[r.origin] = append(made[r.origin], fmt.Sprint(value))
		}
	}
	for _, values := range made {
		slices.Sort(values)
	}
	return made
}

func findSecretSources(p *prediction) *secretSources {
	s := &secretSources{
		prediction: p, secretValues: p.secretsByOrigin(), templated: sets.New[folder.ID](), untraceable: sets.New[folder.ID](),
		charts: map[string]map[string]any{}, secretCharts: sets.New[string](), enumValues: sets.New[string](),
	}
	s.hasSecrets = len(s.secretValues) > 0
	for id, d := range p.all {
		s.hasSecrets = s.hasSecrets || id.GroupKind == kindComposition && mentionsSecret(d.Object) || len(redact.ValuesOfSecrets(d.Object)) > 0
		if id.GroupKind == kindXRD || id.GroupKind == kindComposition {
			s.addEnumValues(d.Object)
		}
	}
	s.scanCompositions()
	return s
}

func mentionsSecret(value any) bool {
	text, _ := json.Marshal(value) // it came from JSON
	return redact.MentionsSecret(text)
}

func (s *secretSources) scanCompositions() {
	// A template may make its Secret only once it sees a live resource.
	waits := sets.New[schema.GroupKind]()
	for _, c := range s.compositions {
		spec := s.all[folder.ID{GroupKind: kindComposition, Name: c.Name}].Object["spec"]
		if text := fmt.Sprint(field.Get(spec, "pipeline")); secretInTemplate.MatchString(text) && templateReadsLive.MatchString(text) {
			waits.Insert(c.Spec.CompositeTypeRef.GroupVersionKind().GroupKind())
		}
	}
	for _, r := range s.renders {
		values := s.secretValues[r.origin]
		if len(values) > 0 {
			s.templated.Insert(r.origin)
		}
		// A value that differs from one render to the next, such as a salted hash, says nothing of its inputs.
		if slices.Contains(values, knownOnceRendered) || len(values) == 0 && waits.Has(r.id.GroupKind) {
			s.untraceable.Insert(r.origin)
		}
	}
	for _, u := range s.unknown {
		if u.input == nil && s.hasSecrets || mentionsSecret(u.input) {
			s.untraceable.Insert(u.origin)
		}
	}
}

var secretInTemplate = regexp.MustCompile(`kind"?: +["']?Secret\b`)

// originsOf returns the origins that documents have become.
func (p *prediction) originsOf(docs []manifest.Document) []folder.ID {
	stated := sets.New[folder.ID]()
	for _, d := range docs {
		stated.Insert(folder.IDOf(d.Unstructured))
	}
	var origins []folder.ID
	for id := range p.origins {
		if stated.Has(id) || stated.Has(withoutNamespace(id)) {
			origins = append(origins, id)
		}
	}
	for id := range stated { // Kustomize gives a namespace to kinds that have none.
		if p.origins[withoutNamespace(id)] {
			origins = append(origins, withoutNamespace(id))
		}
	}
	return origins
}

// documents returns all that was loaded. Unlike hubState.all, it keeps the resources of two folders
// apart if they have the same name and no namespace.
func (s *secretSources) documents() []manifest.Document {
	docs := slices.Clone(s.definitionsOnDisk)
	for _, f := range s.folders {
		docs = append(docs, f.docs...)
	}
	return docs
}

// docsOf returns some of the documents in a Source's folder.
func (s *secretSources) docsOf(source string, keep func(*secretSources, manifest.Document) bool) []manifest.Document {
	i := slices.IndexFunc(s.folders, func(f sourceFolder) bool { return f.source.Name == source })
	if i < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.folders[i].docs), func(d manifest.Document) bool { return !keep(s, d) })
}

func (s *secretSources) isFromChart(d manifest.Document) bool { return inChart(s.repo, d.File) }

func (s *secretSources) leadsToSecrets(source string, keep func(*secretSources, manifest.Document) bool) bool {
	docs := s.docsOf(source, keep)
	return slices.ContainsFunc(s.originsOf(docs), func(id folder.ID) bool { return len(s.secretValues[id]) > 0 || s.untraceable.Has(id) }) ||
		slices.ContainsFunc(docs, func(d manifest.Document) bool { return len(redact.ValuesOfSecrets(d.Object)) > 0 })
}

// scanFolder records whether a folder is a chart that makes a Secret, or cannot be traced. It also
// consults the other state, since the change may add or drop the Secret.
func (s *secretSources) scanFolder(f sourceFolder, other *secretSources) {
	values, err := f.chartValues(s.repo)
	if err == nil {
		s.charts[f.source.Name] = values
	}
	all, fromCharts := func(*secretSources, manifest.Document) bool { return true }, (*secretSources).isFromChart
	switch {
	case !s.leadsToSecrets(f.source.Name, all) && !other.leadsToSecrets(f.source.Name, all):
	case err == nil:
		s.secretCharts.Insert(f.source.Name)
		s.templated.Insert(s.originsOf(f.docs)...)
		if text, err := fs.ReadFile(s.repo, path.Join(f.dir, "values.schema.json")); err == nil {
			valuesSchema, _ := manifest.ParseValue("", text) // Helm has read it.
			s.addEnumValues(valuesSchema)
		}
	case copiesFields(s.repo, f.dir):
		s.markUntraceable(f.docs)
	case s.leadsToSecrets(f.source.Name, fromCharts) || other.leadsToSecrets(f.source.Name, fromCharts):
		s.markUntraceable(s.docsOf(f.source.Name, fromCharts))
	}
}

// markUntraceableCharts marks the whole of each chart that has one untraceable resource.
func (s *secretSources) markUntraceableCharts(other *secretSources) {
	for _, f := range s.folders {
		untraceable := func(in *secretSources) bool {
			return slices.ContainsFunc(in.originsOf(in.docsOf(f.source.Name, (*secretSources).isFromChart)), in.untraceable.Has)
		}
		if s.secretCharts.Has(f.source.Name) && (untraceable(s) || untraceable(other)) {
			s.markUntraceable(f.docs)
		}
	}
}

// markUntraceable marks all that comes of documents whose values cannot be traced, definitions included.
func (s *secretSources) markUntraceable(docs []manifest.Document) {
	s.untraceable.Insert(s.originsOf(docs)...)
	for _, d := range docs {
		s.untraceable.Insert(folder.IDOf(d.Unstructured))
		if kind := d.GroupVersionKind().GroupKind(); kind == kindComposition || kind == kindXRD {
			for _, r := range s.renders {
				s.untraceable.Insert(r.origin)
			}
		}
	}
}

func inChart(repo fs.FS, file string) bool {
	for dir := file; dir != "." && dir != "/"; {
		dir = path.Dir(dir)
		if _, err := fs.Lstat(repo, path.Join(dir, "Chart.yaml")); err == nil {
			return true
		}
	}
	return false
}

func (s *secretSources) addEnumValues(value any) {
	for _, item := range field.List(value) {
		s.addEnumValues(item)
	}
	for _, choice := range field.List(value, "enum") {
		s.enumValues.Insert(fmt.Sprint(choice))
	}
	if field.Text(value, "type") == "map" {
		s.enumValues.Insert(sets.List(sets.KeySet(field.Map(value, "map")))...)
	}
	for _, child := range field.Map(value) {
		s.addEnumValues(child)
	}
}

// addWords adds the words that no template computed: those in the files, and names.
func (s *secretSources) addWords(words redact.Vocabulary) {
	words.Add(knownOnceRendered + " Helm true false")
	for _, d := range s.definitionsOnDisk {
		words.Add(fmt.Sprint(d.Object))
	}
	for _, f := range s.folders {
		words.Add(f.options.ReleaseName + " " + f.options.Namespace)
		for _, d := range f.docs {
			if !s.isFromChart(d) {
				words.Add(fmt.Sprint(d.Object))
			}
		}
		words.Add(fmt.Sprint(s.charts[f.source.Name]))
		// A file that cannot be read only leaves more hidden.
		_ = fs.WalkDir(s.repo, f.dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && inChart(s.repo, name) {
				if info, err := entry.Info(); err == nil && info.Size() <= maxScannedBytes {
					text, _ := fs.ReadFile(s.repo, name)
					words.Add(string(text))
				}
			}
			return nil
		})
	}
	for key := range s.delivered {
		words.Add(key.Spoke + " " + key.Namespace + " " + key.Name)
	}
	for _, r := range s.renders {
		words.Add(r.id.Name)
	}
}

// copiesText matches the kustomizations that can move a part of a value from one resource to another.
var copiesText = regexp.MustCompile(`(?i)\b(?:replacements|vars|transformers)["']?\s*:`)

// copiesFields reports whether a folder has a kustomization that copies fields, or whose bases may.
func copiesFields(repo fs.FS, dir string) bool {
	seen := sets.New[string]()
	var visit func(dir string) bool
	visit = func(dir string) bool {
		if seen.Has(dir) || !fs.ValidPath(dir) {
			return false
		}
		seen.Insert(dir)
		for _, name := range konfig.RecognizedKustomizationFileNames() {
			text, err := fs.ReadFile(repo, path.Join(dir, name))
			if err != nil {
				continue
			}
			spec, err := manifest.ParseValue(name, text)
			if written, _ := json.Marshal(spec); err != nil || copiesText.Match(written) {
				return true
			}
			for _, list := range field.Map(spec) {
				if slices.ContainsFunc(field.List(list), func(entry any) bool { base, ok := entry.(string); return ok && visit(path.Join(dir, base)) }) {
					return true
				}
			}
			return false
		}
		entries, _ := fs.ReadDir(repo, dir) // An entry of a kustomization may be a file.
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
			return !e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ".") && visit(path.Join(dir, e.Name()))
		})
	}
	return visit(dir)
}
