package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/internal/content/manifest"
)

// repo maps names to contents. A content that starts with "-> " is a symbolic link.
type repo map[string]string

func (r repo) fs() fs.FS {
	files := fstest.MapFS{}
	for name, content := range r {
		files[name] = &fstest.MapFile{Data: []byte(content)}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			files[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return files
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  text: |\n    one\n    two\n", name)
}

func build(t *testing.T, r repo, opts Options) []manifest.Document {
	t.Helper()
	docs, err := documents(t.Context(), r.fs(), "dev", opts)
	if err != nil {
		t.Fatal(err)
	}
	return docs
}

func objects(docs []manifest.Document) (all []map[string]any) {
	for _, d := range docs {
		all = append(all, d.Object)
	}
	return all
}

func positions(docs []manifest.Document) (all []string) {
	for _, d := range docs {
		all = append(all, d.GetName()+" at "+d.Position().String())
	}
	slices.Sort(all)
	return all
}

type refusal struct {
	repo repo
	want string
}

func testRefusals(t *testing.T, cases map[string]refusal) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			docs, err := documents(t.Context(), c.repo.fs(), "dev", Options{})
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %d resources and the error %v, want one with %q", len(docs), err, c.want)
			}
			if errors.Is(err, ErrMissing) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v reads as a missing folder, or shows a secret", err)
			}
		})
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameResources(t *testing.T) {
	a, b := configMap("a"), configMap("b")
	json := func(name string) string {
		return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"` + name + `"},"data":{"text":"one\ntwo\n"}}`
	}
	want := objects(build(t, repo{"dev/x.yaml": a + "---\n" + b}, Options{}))
	for name, c := range map[string]struct{ file, content string }{
		"CRLF":            {"x.yaml", strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n")},
		"byte-order mark": {"x.yaml", "\uFEFF" + a + "---\n" + b},
		"empty documents": {"x.yaml", "---\n---\n# nothing\n---\n" + a + "---\n\n---\n" + b + "---\n"},
		"yml":             {"x.yml", a + "---\n" + b},
		"JSON stream":     {"x.json", "\uFEFF" + json("a") + "\r\n" + json("b")},
		"List":            {"x.json", `{"apiVersion":"v1","kind":"List","items":[` + json("a") + "," + json("b") + "]}"},
	} {
		for form, files := range map[string]repo{
			"plain":         {"dev/" + c.file: c.content, "dev/README.md": "# Dev: {", "dev/.github/x.yaml": "on: push"},
			"kustomization": {"dev/" + c.file: c.content, "dev/kustomization.yaml": "\uFEFFresources:\r\n- " + c.file + "\r\n"},
			"chart":         {"dev/templates/" + c.file: c.content, "dev/Chart.yaml": "\uFEFF" + chartYAML, "dev/README.md": "{{"},
		} {
			t.Run(name+"/"+form, func(t *testing.T) {
				if diff := cmp.Diff(want, objects(build(t, files, Options{}))); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func TestPlainFolderTakesWhatIsBelowItAndFollowsLinksInside(t *testing.T) {
	got := positions(build(t, repo{
		"dev/a.yaml":                 "# a\n" + configMap("a"),
		"dev/team/b.YML":             configMap("b"),
		"dev/linked":                 "-> ../shared",
		"shared/c.yaml":              configMap("c"),
		"dev/app/kustomization.yaml": "namePrefix: app-\nresources: [../../shared/c.yaml]",
		"prod/d.yaml":                configMap("d"),
	}, Options{}))
	want := []string{"a at dev/a.yaml:2", "app-c at shared/c.yaml:1", "b at dev/team/b.YML:1", "c at shared/c.yaml:1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPlainFolderRefusals(t *testing.T) {
	testRefusals(t, map[string]refusal{
		"syntax":             {repo{"dev/a.yaml": "kind: A\nmetadata:\n\tname: a\n"}, "dev/a.yaml:3: invalid YAML"},
		"no kind":            {repo{"dev/a.yaml": configMap("a") + "---\napiVersion: v1\nknd: B\n"}, "dev/a.yaml:10: not a Kubernetes resource"},
		"no name":            {repo{"dev/a.yaml": "apiVersion: v1\nkind: A\nmetadata: {generateName: a-}"}, "dev/a.yaml:3: this A has no metadata.name"},
		"numeric name":       {repo{"dev/a.yaml": configMap("12")}, "dev/a.yaml:4: metadata.name is not text"},
		"name with a path":   {repo{"dev/a.yaml": configMap("../b")}, "dev/a.yaml:4: metadata.name may not contain '/'"},
		"numeric label":      {repo{"dev/a.yaml": "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n  labels:\n    v: 2\n"}, "dev/a.yaml:6: the value of v"},
		"defined twice":      {repo{"dev/a.yaml": configMap("a"), "dev/b.yaml": "\n" + configMap("a")}, "dev/b.yaml:2: ConfigMap a is also defined at dev/a.yaml:1"},
		"absolute link":      {repo{"dev/a.yaml": "-> /outside/a.yaml"}, "dev/a.yaml leads out of the repository"},
		"link upward":        {repo{"dev/a.yaml": "-> ../../a.yaml"}, "dev/a.yaml leads out of the repository"},
		"link through links": {repo{"dev/a.yaml": "-> ../x/top/../a.yaml", "x/top": "-> .."}, "dev/a.yaml leads out of the repository"},
		"link into .git":     {repo{"dev/a.yaml": "-> ../.git/config", ".git/config": configMap("a")}, "leads out of the repository"},
		"folder is a link":   {repo{"dev": "-> ../dev"}, "dev leads out of the repository"},
		"dangling link":      {repo{"dev/a.yaml": "-> gone.yaml"}, "dev/a.yaml: file does not exist"},
		"link to itself":     {repo{"dev/a.yaml": "-> a.yaml"}, "go round in a circle"},
		"link to a parent":   {repo{"dev/sub/again": "-> .."}, "leads back to it"},
		"a file":             {repo{"dev": configMap("a")}, "dev is a file"},
		"two forms":          {repo{"dev/Chart.yaml": chartYAML, "dev/kustomization.yml": ""}, "keep one"},
		"large file":         {repo{"dev/a.yaml": strings.Repeat("#", maxFileBytes+1)}, "dev/a.yaml is larger than the limit of 8 MiB"},
	})
}

func TestMissingFolderIsToldApartFromAnEmptyOne(t *testing.T) {
	if _, err := documents(t.Context(), repo{"prod/a.yaml": configMap("a")}.fs(), "dev", Options{}); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v, want ErrMissing", err)
	}
	if docs := build(t, repo{"dev/README.md": "nothing yet"}, Options{}); len(docs) != 0 {
		t.Errorf("got %v, want nothing", objects(docs))
	}
}

func TestLinkOnDiskDoesNotLeaveTheWorkTree(t *testing.T) {
	dir := t.TempDir()
	top := filepath.Join(dir, "repo")
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "outside.yaml"), []byte(configMap("a")), 0o600),
		os.Mkdir(top, 0o700),
		os.Symlink("../outside.yaml", filepath.Join(top, "a.yaml")),
	); err != nil {
		t.Fatal(err)
	}
	if _, err := documents(t.Context(), os.DirFS(top), ".", Options{}); !errors.Is(err, errOutside) {
		t.Errorf("got %v, want a refusal", err)
	}
}

// documents builds with no Setting, and decodes the result.
func documents(ctx context.Context, files fs.FS, dir string, opts Options) ([]manifest.Document, error) {
	built, err := testBuild(ctx, files, dir, opts, Setting{})
	if err != nil {
		return nil, err
	}
	return built.Documents()
}

// testBuild is Build in the test's own process, which saves starting a child for each case. With the
// build tag integration, child_test.go replaces it with Build itself.
var testBuild = func(ctx context.Context, files fs.FS, dir string, opts Options, setting Setting) (*Built, error) {
	return buildWith(ctx, func(req request) (events []event, _ error) {
		serve(files, req, func(e event) { events = append(events, e) })
		return events, nil
	}, dir, opts, setting)
}

func TestResourcesAndErrorsComeBackFromTheChild(t *testing.T) {
	files := repo{"dev/a.yaml": "\n" + configMap("a"), "bad/a.yaml": "a: 1\na: 2"}.fs()
	built, err := Build(t.Context(), "", files, "dev", Options{}, Setting{})
	if err != nil {
		t.Fatal(err)
	}
	if docs, err := built.Documents(); err != nil || !slices.Equal(positions(docs), []string{"a at dev/a.yaml:2"}) {
		t.Errorf("got %v, %v", positions(docs), err)
	}
	_, err = Build(t.Context(), "", files, "bad", Options{}, Setting{})
	if at, ok := errors.AsType[*manifest.Error](err); !ok || at.Line != 2 || !errors.Is(err, manifest.ErrRepeatedKey) {
		t.Errorf("got %v, want a repeated key on line 2", err)
	}
}
