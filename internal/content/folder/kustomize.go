package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func (b *builder) buildKustomization(dir string) error {
	files := &kustomizeFS{
		FileSystem: filesys.MakeFsInMemory(),
		reader:     b.reader,
		resources:  map[string][]manifest.Document{},
		verbatim:   map[string]bool{},
	}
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

// mountPoint is where kustomize, which wants absolute paths, finds the repository.
const mountPoint = "/repository"

// kustomizeFS is the repository as Kustomize sees it. Kustomize has no option that turns off remote files and
// bases, so each kustomization is checked as it is read, before anything that it names is loaded.
type kustomizeFS struct {
	// Kustomize calls only CleanedAbs and ReadFile. Any other method reaches this empty file system.
	filesys.FileSystem
	*reader

	rootFile    string // the first kustomization
	keepOrigins bool
	// resources holds the parsed files that kustomizations list as resources. resourceFiles are their names, in the
	// order of reading.
	resources     map[string][]manifest.Document
	resourceFiles []string
	// verbatim are the files that a generator turns into data.
	verbatim map[string]bool
	// loaded counts the resources that kustomize is about to hold.
	loaded int
	// firstErr is the first error of ReadFile. Every later call returns it too.
	firstErr error
}

// inRepo turns one of kustomize's paths into one of the reader's. A path outside stays absolute,
// which the reader refuses.
func inRepo(name string) string {
	name = path.Clean(filepath.ToSlash(name))
	if rest, inside := strings.CutPrefix(name+"/", mountPoint+"/"); inside {
		return path.Clean(rest)
	}
	return name
}

func (k *kustomizeFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	actual, info, err := k.resolve(inRepo(name))
	if err != nil {
		return "", "", err
	}
	full := path.Join(mountPoint, actual)
	if info.IsDir() {
		return filesys.ConfirmedDir(full), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(full)), path.Base(full), nil
}

func (k *kustomizeFS) ReadFile(name string) ([]byte, error) {
	if k.firstErr != nil {
		return nil, k.firstErr
	}
	name = inRepo(name)
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
	if isKustomization && !exists(k.repo, name, "") {
		return nil, fs.ErrNotExist // kustomize tries each spelling
	}
	if _, info, err := k.resolve(name); err == nil && info.IsDir() {
		return k.read(name) // fails: kustomize tries each base as a file first
	}
	data, err := k.read(name)
	if docs, isResource := k.resources[name]; err == nil && isKustomization {
		data, err = k.sanitizeKustomization(name, data)
	} else if err == nil && isResource && !k.verbatim[name] {
		data, err = encodeDocuments(docs)
	}
	k.firstErr = err
	return data, err
}

// sanitizeKustomization checks a kustomization, and returns it encoded anew. It makes the first kustomization
// record which file each resource came from.
func (k *kustomizeFS) sanitizeKustomization(file string, data []byte) ([]byte, error) {
	docs, err := manifest.ParseMappingsStrict(file, data)
	if err != nil {
		return nil, err
	}
	if len(docs) == 0 {
		return data, nil // kustomize says what is wrong with that
	}
	if len(docs) > 1 {
		return nil, docs[1].Errorf("", "a kustomization is one document")
	}
	if data, err = json.Marshal(docs[0].Object); err != nil {
		return nil, err
	}
	var spec types.Kustomization
	if err := spec.Unmarshal(data); err != nil && redact.MentionsSecret(data) {
		return nil, docs[0].Errorf("", "%s", redact.Kustomize(err.Error())) // An unknown field may be a piece of a literal.
	} else if err != nil {
		return nil, docs[0].Errorf("", "%w", err)
	}
	if err := k.checkKustomization(docs[0], &spec); err != nil {
		return nil, err
	}
	if k.rootFile == "" {
		k.rootFile = file
		k.keepOrigins = slices.Contains(spec.BuildMetadata, types.OriginAnnotations)
		spec.BuildMetadata = append(spec.BuildMetadata, types.OriginAnnotations)
	}
	// Kustomize gets exactly what was checked, and not the original text, which it might parse differently.
	return yaml.Marshal(spec)
}

// encodeDocuments gives Kustomize the resources as package manifest parsed them, so that a file means the same in a
// kustomization as in a plain folder.
func encodeDocuments(docs []manifest.Document) ([]byte, error) {
	var out []byte
	for _, d := range docs {
		text, err := yaml.Marshal(d.Object)
		if err != nil {
			return nil, d.Errorf("", "%w", err)
		}
		out = append(append(out, "---\n"...), text...)
	}
	return out, nil
}
