package dashboards_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

type board struct {
	UID        string
	Templating struct{ List []struct{ Name string } }
	Panels     []struct {
		Title, Description string
		GridPos            struct{ X, W int }
	}
	text string
}

func (b *board) has(variable string) bool {
	for _, v := range b.Templating.List {
		if v.Name == variable {
			return true
		}
	}
	return false
}

var (
	variableUse = regexp.MustCompile(`\$\{?([a-z]\w*)`)
	link        = regexp.MustCompile(`"/d/([\w-]+)\?([^"]*)"`)
	passedOn    = regexp.MustCompile(`var-(\w+)=|\$\{(\w+):queryparam\}`)
)

// test/observe runs the queries. This checks what only Grafana would notice.
func TestVariablesLinksAndLayout(t *testing.T) {
	files, err := filepath.Glob("*.json")
	if err != nil {
		t.Fatal(err)
	}
	boards := map[string]*board{}
	for _, file := range files {
		b := &board{}
		b.text = read(t, file, b)
		boards[b.UID] = b
	}
	if len(boards) != 6 {
		t.Fatalf("%v have %d different UIDs, want 6", files, len(boards))
	}
	for uid, b := range boards {
		for _, use := range variableUse.FindAllStringSubmatch(b.text, -1) {
			if !b.has(use[1]) {
				t.Errorf("%s has no variable %s", uid, use[1])
			}
		}
		for _, l := range link.FindAllStringSubmatch(b.text, -1) {
			for _, passed := range passedOn.FindAllStringSubmatch(l[2], -1) {
				if target := boards[l[1]]; target == nil || !target.has(passed[1]+passed[2]) {
					t.Errorf("%s has a link that leads nowhere: %s", uid, l[0])
				}
			}
		}
		for _, p := range b.Panels {
			if p.GridPos.X+p.GridPos.W > 24 || strings.TrimSpace(p.Description) == "" {
				t.Errorf("%s: %q sticks out of its row, or has no description", uid, p.Title)
			}
		}
	}
}
