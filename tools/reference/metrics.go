package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

var constructor = regexp.MustCompile(`^New(Counter|Gauge|Histogram|Desc)(Vec|Func)?$`)

// A declaration is a call of one of Prometheus' constructors.
type declaration struct {
	call *ast.CallExpr
	// arguments are those of the helper that makes the call, if one does, by parameter.
	arguments map[string][]ast.Expr
}

// declarations finds the metrics of one package. A helper with parameters declares one for each of its callers.
func declarations(files []*ast.File) (found []declaration) {
	for _, file := range files {
		ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
			if call, ok := node.(*ast.CallExpr); ok && constructor.MatchString(callee(call)) && !copiesName(call) {
				found = append(found, declaredBy(files, call, stack)...)
			}
			return true
		})
	}
	return found
}

// copiesName reports whether a constructor takes its name from a gathered metric family. Such a call
// looks up a collector that is registered already, and declares no metric.
func copiesName(call *ast.CallExpr) bool {
	name, ok := option(call.Args[0], "Name").(*ast.CallExpr)
	return ok && callee(name) == "GetName"
}

// declaredBy returns what a constructor's call declares: itself if it is complete or its helper has no callers.
func declaredBy(files []*ast.File, call *ast.CallExpr, stack []ast.Node) (found []declaration) {
	direct := declaration{call: call}
	helper, signature := enclosingFunction(stack)
	if _, complete := direct.metric(); complete || signature == nil {
		return []declaration{direct}
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.CallExpr); ok && callee(use) == helper {
				found = append(found, declaration{call, bind(signature, use.Args)})
			}
		}
	}
	if len(found) == 0 {
		return []declaration{direct}
	}
	return found
}

func enclosingFunction(stack []ast.Node) (name string, signature *ast.FuncType) {
	for i, node := range slices.Backward(stack) {
		switch f := node.(type) {
		case *ast.FuncDecl:
			return f.Name.Name, f.Type
		case *ast.FuncLit:
			if assignment, ok := stack[i-1].(*ast.AssignStmt); ok {
				return identifier(assignment.Lhs[0]), f.Type
			}
		}
	}
	return "", nil
}

func bind(signature *ast.FuncType, args []ast.Expr) map[string][]ast.Expr {
	bound := map[string][]ast.Expr{}
	for _, field := range signature.Params.List {
		for _, parameter := range field.Names {
			n := min(1, len(args))
			if _, variadic := field.Type.(*ast.Ellipsis); variadic {
				n = len(args)
			}
			bound[parameter.Name], args = args[:n], args[n:]
		}
	}
	return bound
}

func callee(call *ast.CallExpr) string { return identifier(call.Fun) }

func identifier(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

func (d declaration) metric() (m metric, ok bool) {
	parts, args := constructor.FindStringSubmatch(callee(d.call)), d.call.Args
	var name, help, labels ast.Expr
	if parts[1] == "Desc" {
		name, help, labels = args[0], args[1], args[2]
	} else {
		name, help = option(args[0], "Name"), option(args[0], "Help")
		if parts[2] == "Vec" {
			labels = args[1]
		}
	}
	names, _ := d.texts(name)
	helps, _ := d.texts(help)
	if m.labels, ok = d.texts(labels); !ok || len(names) != 1 || len(helps) != 1 {
		return m, false
	}
	m.name, m.help, m.kind = names[0], helps[0], strings.ToLower(parts[1])
	if m.kind == "desc" { // has no type, but by convention only a counter's name ends so
		m.kind = "gauge"
		if strings.HasSuffix(m.name, "_total") {
			m.kind = "counter"
		}
	}
	return m, true
}

func option(options ast.Expr, key string) ast.Expr {
	if literal, ok := options.(*ast.CompositeLit); ok {
		for _, element := range literal.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok && identifier(pair.Key) == key {
				return pair.Value
			}
		}
	}
	return nil
}

// texts evaluates expressions that are strings, or lists of them, to one list.
func (d declaration) texts(expressions ...ast.Expr) (all []string, ok bool) {
	for _, e := range expressions {
		var more []string
		switch e := e.(type) {
		case nil:
			ok = true
		case *ast.BasicLit:
			text, err := strconv.Unquote(e.Value)
			more, ok = []string{text}, err == nil
		case *ast.BinaryExpr:
			more, ok = d.texts(e.X, e.Y)
			more, ok = []string{strings.Join(more, "")}, ok && e.Op == token.ADD
		case *ast.CompositeLit:
			more, ok = d.texts(e.Elts...)
		case *ast.Ident:
			given, bound := d.arguments[e.Name]
			more, ok = declaration{}.texts(given...)
			ok = ok && (bound || e.Name == "nil")
		default:
			ok = false
		}
		if !ok {
			return nil, false
		}
		all = append(all, more...)
	}
	return all, true
}
