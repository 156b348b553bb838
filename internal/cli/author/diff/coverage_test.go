package diff_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/axle-hub/axle/internal/cli/author/diff"
)

const aResource = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"

func source(name, path string) string {
	return fmt.Sprintf("---\n{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: %s}, spec: {git: {url: 'https://example.com/a'}, path: %s, prune: true}}\n", name, path)
}

func TestComparingNothingIsAnError(t *testing.T) {
	flux := repo{"apps/staging/a.yaml": aResource, "docs/README.md": "Text"}
	for want, c := range map[string]struct {
		files   repo
		folders map[string]string
	}{
		"has no Source and no folder environments/NAME": {flux, nil},
		"the folder apps/stagin does not exist":         {flux, map[string]string{"ok": "apps/staging", "staging": "apps/stagin"}},
		"the folder docs has no resources":              {flux, map[string]string{"staging": "docs"}},
		"to deliver in elsewhere":                       {flux.with("s.yaml", source("s", "elsewhere")), nil},
		"to deliver in environments/dev":                {repo{"environments/dev/a.yaml": spoke("d", "dev")}, nil},
	} {
		_, err := diff.Compare(t.Context(), c.files.fs(), c.files.fs(), diff.Options{Folders: c.folders})
		if !errors.Is(err, diff.ErrNothingCompared) {
			t.Errorf("got %v, want %s", err, want)
		}
		says(t, fmt.Sprint(err), want, "--environment NAME=FOLDER")
	}

	partly := flux.with("s.yaml", source("a", "apps/staging")+source("b", "typo"))
	says(t, check(t, partly, partly).Text(false), "warning: nothing was compared for b: the folder typo does not exist")
}

func TestAFolderOnOneSideIsAChange(t *testing.T) {
	with, opts := repo{"apps/a.yaml": aResource}, diff.Options{Folders: map[string]string{"dev": "apps"}}
	for want, sides := range map[diff.Action][2]repo{diff.Added: {{}, with}, diff.Deleted: {with, {}}} {
		report, err := diff.Compare(t.Context(), sides[0].fs(), sides[1].fs(), opts)
		if err != nil || report.Environments[0].Changes[0].Action != want {
			t.Errorf("got %+v, %v, want %s", report, err, want)
		}
	}
}

func TestAFirstProviderConfigOrSourceDeletesNothing(t *testing.T) {
	base := templated(`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: one}}`).edit(t, "apis/fleet.yaml", spoke("d", "dev"), "")
	first := base.with("apis/spoke.yaml", spoke("eu", "dev"))
	says(t, check(t, base, first, "dev: Added ConfigMap on eu").Text(false), "nothing is added if the hub has this spoke already")
	check(t, base, first.edit(t, "apis/apis.yaml", "v: one", "v: two"), "dev: Changed ConfigMap on dev", "dev: Added ConfigMap on eu")
	check(t, base, base.with("apis/spoke.yaml", spoke("dev", "dev")))
	check(t, first, base, "dev: Deleted ConfigMap on eu")

	counted := base.edit(t, "apis/fleet.yaml", "placement: {}", "placement: {count: 1}")
	check(t, counted, counted.with("apis/spoke.yaml", spoke("eu", "dev")))
	check(t, base, base.with("source.yaml", source("apis", "apis")))
}
