package folder

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func (b *builder) buildKustomization(dir string) error {
	files := newKustomizeFS(b.reader)
	built, err := runKustomize(files, dir)
	if files.firstErr != nil {
		return files.firstErr // Kustomize drops some errors of its file system, and flattens the rest into text.
	}
	if err != nil {
		return files.explain(err)
	}
	for _, res := range built.Resources() {
		doc, err := files.document(dir, res)
		if err != nil {
			return fmt.Errorf("%s: %w", files.rootFile, err)
		}
		if err := b.add(doc); err != nil {
			return err
		}
	}
	return nil
}

func runKustomize(files *kustomizeFS, dir string) (resmap.ResMap, error) {
	// Kustomize keeps a kustomization's OpenAPI schema in a global, where it must not reach the next one.
	defer openapi.ResetOpenAPI()
	return krusty.MakeKustomizer(&krusty.Options{
		Reorder:          krusty.ReorderOptionNone,
		LoadRestrictions: types.LoadRestrictionsNone, // the file system ends at the repository
		PluginConfig:     types.DisabledPluginConfig(),
	}).Run(files, path.Join(mountPoint, dir))
}

// document gives a built resource the position of the manifest that it started from.
func (k *kustomizeFS) document(dir string, res *resource.Resource) (manifest.Document, error) {
	origin, err := res.GetOrigin()
	if err != nil {
		return manifest.Document{}, err
	}
	if !k.keepOrigins {
		if err := res.SetOrigin(nil); err != nil {
			return manifest.Document{}, err
		}
	}
	text, err := res.AsYAML()
	if err != nil {
		return manifest.Document{}, fmt.Errorf("%s %s: %s", res.GetKind(), res.GetName(), redact.Kustomize(err.Error()))
	}
	built, err := manifest.Parse(res.GetKind()+" "+res.GetName(), text)
	if err != nil {
		return manifest.Document{}, err
	}
	if len(built) != 1 {
		return manifest.Document{}, fmt.Errorf("%s %s is a list after patching", res.GetKind(), res.GetName())
	}
	doc := manifest.Document{File: k.rootFile}
	if origin != nil {
		doc.File = path.Join(dir, origin.Path, origin.ConfiguredIn)
	}
	longest := -1
	for _, written := range k.resources[doc.File] {
		// A name may have gained a prefix and a suffix.
		if name := written.GetName(); written.GetKind() == res.GetKind() && len(name) > longest && strings.Contains(res.GetName(), name) {
			doc, longest = written, len(name)
		}
	}
	doc.Unstructured = built[0].Unstructured
	return doc, nil
}

// baseIsNotAFile matches noise in Kustomize's errors: it tries each base as a file before it tries it as a folder.
var baseIsNotAFile = regexp.MustCompile(`accumulation err='accumulating resources from '[^']*': \S+ is a folder, not a file': `)

// explain turns an error of Kustomize into one that has a position and quotes no secret. It searches the message,
// because Kustomize flattens its errors into text.
func (k *kustomizeFS) explain(err error) error {
	message := err.Error()
	// Kustomize names only one of the two files that define a resource. checkUnique names both.
	var candidates []manifest.Document
	for _, file := range k.resourceFiles {
		for _, d := range k.resources[file] {
			if strings.Contains(message, "registered id: "+d.GetKind()+".") && strings.Contains(message, "/"+d.GetName()+".") {
				candidates = append(candidates, d)
			}
		}
	}
	if twice := checkUnique(candidates); twice != nil {
		return twice
	}
	message = baseIsNotAFile.ReplaceAllString(strings.ReplaceAll(message, mountPoint+"/", ""), "")
	return &manifest.Error{Position: manifest.Position{File: k.rootFile}, Err: errors.New(redact.Kustomize(message))}
}
