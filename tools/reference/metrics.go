package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

func writeMetrics(p *page, root string) error {
	p.heading(1, "Metrics")
	p.paragraph("Both programs serve these at `/metrics` on `--metrics-bind-address`. The hub also serves those of Go and\n" +
		"controller-runtime. [Monitoring](../monitoring.md) describes the dashboards and alerts.")
	for _, program := range []struct{ title, folder string }{{"Hub", "hub"}, {"Agent", "agent"}} {
		metrics, err := metricsUnder(filepath.Join(root, program.folder))
		if err != nil {
			return err
		}
		var rows [][]string
		for _, m := range metrics {
			rows = append(rows, []string{code(m.name), m.kind, codes(m.labels), m.help})
		}
		p.heading(2, program.title)
		p.table(rows, "Metric", "Type", "Labels", "Meaning")
	}
	return nil
}

type metric struct {
	name, kind, help string
	labels           []string
}

// metricsUnder reads the source, because a registry lists only metrics that have a series.
func metricsUnder(folder string) (all []metric, err error) {
	positions, packages := token.NewFileSet(), map[string][]*ast.File{}
	err = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		packages[filepath.Dir(path)] = append(packages[filepath.Dir(path)], file)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, files := range packages {
		for _, d := range declarations(files) {
			m, ok := d.metric()
			if !ok {
				return nil, fmt.Errorf("%s: give the metric's name, help and labels as literals", positions.Position(d.call.Pos()))
			}
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(a, b metric) int { return strings.Compare(a.name, b.name) })
	return all, nil
}
