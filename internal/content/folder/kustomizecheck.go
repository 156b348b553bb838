package folder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/axle-hub/axle/internal/content/manifest"
)

// remote matches all that kustomize would download or clone.
var remote = regexp.MustCompile(`(?i)^(git::|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@[^/:]*[/:]|github\.com[/:])`)

// A field is a list in a kustomization, and the check for each of its entries.
type field struct {
	name    string
	entries []string
	check   func(dir, entry string) error
}

// checkKustomization checks everything that a kustomization makes kustomize load.
func (k *kustomizeFS) checkKustomization(doc manifest.Document, spec *types.Kustomization) error {
	if len(spec.HelmCharts)+len(spec.HelmChartInflationGenerator) > 0 {
		return doc.Errorf("helmCharts", "helmCharts would run the helm program: give the chart a Source of its own")
	}
	patchPath := func(p types.Patch) string { return p.Path }
	patchText := func(p types.Patch) string { return p.Patch }
	for _, f := range []field{
		{"resources", spec.Resources, k.checkResource},
		{"bases", spec.Bases, k.checkResource}, //nolint:staticcheck // kustomize still reads it
		{"components", spec.Components, k.checkResource},
		{"crds", spec.Crds, k.checkYAMLFile},
		{"configurations", spec.Configurations, k.checkYAMLFile},
		{"openapi", []string{spec.OpenAPI["path"]}, k.checkYAMLFile},
		{"patches", collect(spec.Patches, patchPath), k.checkYAMLFile},
		{"patches", collect(spec.Patches, patchText), checkYAML},
		{"patchesJson6902", collect(spec.PatchesJson6902, patchPath), k.checkYAMLFile}, //nolint:staticcheck // kustomize still reads it
		{"patchesJson6902", collect(spec.PatchesJson6902, patchText), checkYAML},       //nolint:staticcheck // kustomize still reads it
		{"patchesStrategicMerge", collect(spec.PatchesStrategicMerge, func(p types.PatchStrategicMerge) string { return string(p) }), k.checkPatch}, //nolint:staticcheck // kustomize still reads it
		{"replacements", collect(spec.Replacements, func(r types.ReplacementField) string { return r.Path }), k.checkYAMLFile},
		{"generators", spec.Generators, k.checkPlugins},
		{"transformers", spec.Transformers, k.checkPlugins},
		{"validators", spec.Validators, k.checkPlugins},
	} {
		for i, entry := range f.entries {
			if entry == "" {
				continue
			}
			if err := f.check(path.Dir(doc.File), entry); err != nil {
				return atField(doc, fmt.Sprintf("%s[%d]", f.name, i), err)
			}
		}
	}
	if err := k.countResources(len(spec.ConfigMapGenerator) + len(spec.SecretGenerator)); err != nil {
		return atField(doc, "", err)
	}
	for i, g := range spec.ConfigMapGenerator {
		if err := k.checkGeneratorSources(path.Dir(doc.File), g.KvPairSources); err != nil {
			return atField(doc, fmt.Sprintf("configMapGenerator[%d]", i), err)
		}
	}
	for i, g := range spec.SecretGenerator {
		if err := k.checkGeneratorSources(path.Dir(doc.File), g.KvPairSources); err != nil {
			return atField(doc, fmt.Sprintf("secretGenerator[%d]", i), err)
		}
	}
	return nil
}

// atField gives an error the position of a field, unless it already has a position in a file.
func atField(doc manifest.Document, field string, err error) error {
	if placed, ok := errors.AsType[*manifest.Error](err); ok && placed.File != inlineText {
		return err
	}
	return doc.Errorf(field, "%w", err)
}

func collect[T any](items []T, get func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = get(item)
	}
	return texts
}

// locate finds what an entry names.
func (k *kustomizeFS) locate(dir, entry string) (string, fs.FileInfo, error) {
	if remote.MatchString(entry) {
		// The entry is not quoted, since a URL may hold a token.
		return "", nil, errors.New("remote bases and files are not fetched: copy this one into the repository")
	}
	name := path.Join(dir, entry)
	var info fs.FileInfo
	err := fmt.Errorf("%s %w", entry, errOutside)
	if !path.IsAbs(entry) && fs.ValidPath(name) {
		_, info, err = k.resolve(name)
	}
	if err != nil && strings.ContainsAny(entry, "=:{\n") {
		return "", nil, errNoSuchFile
	}
	return name, info, err
}

// errNoSuchFile does not quote the entry, which may be a secret literal or a manifest that was put where a path
// belongs.
var errNoSuchFile = errors.New("it names no file in the repository")

func (k *kustomizeFS) load(dir, entry string) (string, []byte, error) {
	name, _, err := k.locate(dir, entry)
	if err != nil {
		return "", nil, err
	}
	data, err := k.read(name)
	return name, data, err
}

func (k *kustomizeFS) checkResource(dir, entry string) error {
	name, info, err := k.locate(dir, entry)
	if err != nil || info.IsDir() {
		return err // a folder's kustomization is checked when it is read
	}
	if docs, seen := k.resources[name]; seen {
		return k.countResources(len(docs))
	}
	data, err := k.read(name)
	if err != nil {
		return err
	}
	k.resourceFiles = append(k.resourceFiles, name)
	k.resources[name], err = manifest.ParseStrict(name, data)
	return cmp.Or(err, k.countResources(len(k.resources[name])))
}

// countResources enforces the limit on resources before Kustomize loads them. A base counts each time that it is
// used.
func (k *kustomizeFS) countResources(resources int) error {
	if k.loaded += resources; k.loaded > maxKustomizeResources {
		return fmt.Errorf("the kustomization has more than the limit of %d resources: split it into several below a plain folder", maxKustomizeResources)
	}
	return nil
}

const inlineText = "inline text"

// checkYAML finds syntax errors, repeated keys, and aliases that kustomize would expand without limit.
func checkYAML(_, text string) error {
	_, err := manifest.ParseValueStrict(inlineText, []byte(text))
	return err
}

func (k *kustomizeFS) checkYAMLFile(dir, entry string) error {
	name, data, err := k.load(dir, entry)
	if err != nil {
		return err
	}
	_, err = manifest.ParseValueStrict(name, data)
	return err
}

// isInline reports whether an entry that may be a path or a manifest is a manifest.
func isInline(entry string) bool {
	return !remote.MatchString(entry) && strings.Contains(entry, "kind") && strings.Contains(entry, ":")
}

func (k *kustomizeFS) checkPatch(dir, entry string) error {
	if !isInline(entry) {
		return k.checkYAMLFile(dir, entry)
	}
	_, err := manifest.ParseStrict(inlineText, []byte(entry))
	return err
}

func (k *kustomizeFS) checkGeneratorSources(dir string, sources types.KvPairSources) error {
	entries := append(slices.Clone(sources.EnvSources), sources.EnvSource)
	keyed := map[string]bool{}
	for _, source := range sources.FileSources {
		entry := source[strings.Index(source, "=")+1:] // KEY=PATH, or PATH
		entries, keyed[entry] = append(entries, entry), entry != source
	}
	for _, entry := range entries {
		name, _, err := k.locate(dir, entry)
		if err != nil && keyed[entry] && !remote.MatchString(entry) {
			return errNoSuchFile
		} else if err != nil {
			return err
		}
		k.verbatim[name] = true
	}
	if slices.ContainsFunc(sources.LiteralSources, func(s string) bool { return strings.Index(s, "=") < 1 }) {
		return errors.New("a literal must be KEY=VALUE") // kustomize's own message would quote them all
	}
	return nil
}

// pluginConfig has each field in which a built-in generator or transformer names a file or holds a patch.
type pluginConfig struct {
	types.KvPairSources
	Path, TargetFilePath string
	Paths                []string
	Patch, Patches       string
	JSONOp               string
	Replacements         []struct{ Path string }
}

// checkPlugins allows only Kustomize's built-in generators and transformers, from a file or inline. It refuses a
// folder, whose kustomization could assemble a configuration that is never checked.
func (k *kustomizeFS) checkPlugins(dir, entry string) error {
	name, data := inlineText, []byte(entry)
	if !isInline(entry) || exists(k.repo, dir, entry) {
		var err error
		if name, data, err = k.load(dir, entry); err != nil {
			return err
		}
	}
	docs, err := manifest.ParseStrict(name, data)
	if err != nil {
		return err
	}
	if err := k.countResources(len(docs)); err != nil {
		return err
	}
	if name != inlineText {
		k.resources[name] = docs
	}
	for _, d := range docs {
		if d.GetAPIVersion() != konfig.BuiltinPluginApiVersion || d.GetKind() == "HelmChartInflationGenerator" {
			return d.Errorf("", "%s is a plugin, and no plugin is run", d.GetKind())
		}
		if err := k.checkPluginConfig(dir, d); err != nil {
			return atField(d, "", err)
		}
	}
	return nil
}

func (k *kustomizeFS) checkPluginConfig(dir string, d manifest.Document) error {
	text, err := json.Marshal(d.Object)
	if err != nil {
		return err
	}
	// As in kustomize, field names match in any case.
	var c pluginConfig
	if err := json.Unmarshal(text, &c); err != nil {
		return err
	}
	faults := []error{k.checkGeneratorSources(dir, c.KvPairSources), checkYAML(dir, c.Patch), checkYAML(dir, c.Patches), checkYAML(dir, c.JSONOp)}
	for _, entry := range c.Paths {
		faults = append(faults, k.checkPatch(dir, entry))
	}
	files := append(collect(c.Replacements, func(r struct{ Path string }) string { return r.Path }), c.Path, c.TargetFilePath)
	for _, entry := range files {
		if entry != "" {
			faults = append(faults, k.checkYAMLFile(dir, entry))
		}
	}
	return cmp.Or(faults...)
}
