package diff

import (
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/content/manifest"
)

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
