package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheDocsNameRealFlagsAndHaveNoPlaceholder(t *testing.T) {
	invocation := regexp.MustCompile("(?m)(?:^ *|`)axle ((?:[a-z]+ )+)([^`|#\n]*)")
	flag := regexp.MustCompile(`(?:^| )--([a-z][a-z-]+)`)
	placeholder := regexp.MustCompile(`\s(FLAG|TODO|TBD)[.,]?\s`)

	pages, _ := filepath.Glob("../../docs/*.md")
	root, checked := Root(), 0
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		if found := placeholder.Find(content); found != nil {
			t.Errorf("%s has the placeholder%s", page, found)
		}
		for _, match := range invocation.FindAllStringSubmatch(string(content), -1) {
			cmd, _, _ := root.Find(strings.Fields(match[1]))
			own, _, _ := strings.Cut(" "+match[2], " -- ")
			for _, name := range flag.FindAllStringSubmatch(own, -1) {
				if checked++; cmd.Flag(name[1]) == nil && name[1] != "help" {
					t.Errorf("%s: %s has no flag --%s", page, cmd.CommandPath(), name[1])
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d flags were found", checked)
	}
}
