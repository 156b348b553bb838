package folder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// The meter's functions, by the names that rewritten templates call them. Each but the last two
// returns its argument.
const (
	callPrefix = "axle"
	callTakes  = callPrefix + "Takes"  // a value goes into a function that may walk all of it
	callMade   = callPrefix + "Made"   // a value comes out of a function
	callPrints = callPrefix + "Prints" // a value goes to the output
	callNests  = callPrefix + "Nests"  // a template begins (1), ends (-1) or loops (0)
	callParses = callPrefix + "Parses" // text is about to become a template
)

// maxActions bounds one template, and with it the depth of the parser's stack.
const maxActions = 50_000

// rewrite returns a template with the same output that calls the meter as it runs. Each action
// stays on its line, so that errors point to the right place.
func rewrite(name, text string) (string, error) {
	if strings.Count(text, "{{") > maxActions {
		return "", fmt.Errorf("%s has more than the limit of %d actions", name, maxActions)
	}
	tree, trees := parse.New(name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return "", err
	}
	delete(trees, name)
	defined := slices.SortedFunc(maps.Values(trees), func(a, b *parse.Tree) int { return cmp.Compare(a.Root.Pos, b.Root.Pos) })

	w := &rewriter{line: 1}
	w.action(0, callNests+" 1")
	for _, node := range tree.Root.Nodes {
		for ; len(defined) > 0 && defined[0].Root.Pos < node.Position(); defined = defined[1:] {
			w.define(defined[0])
		}
		w.node(node)
	}
	for _, t := range defined {
		w.define(t)
	}
	w.action(0, callNests+" -1")
	if w.reserved != "" {
		return "", fmt.Errorf("%s: function %q not defined", name, w.reserved)
	}
	return w.out.String(), nil
}

type rewriter struct {
	out      strings.Builder
	line     int
	reserved string // a name of the meter's that the template used
}

// action writes {{text}}, with line breaks inside the braces until it is on the given line.
func (w *rewriter) action(line int, text string) {
	text = strings.Repeat("\n", max(0, line-w.line)) + text
	w.line += strings.Count(text, "\n")
	w.out.WriteString("{{" + text + "}}")
}

func (w *rewriter) define(t *parse.Tree) {
	w.action(0, "define "+strconv.Quote(t.Name))
	// An empty definition must stay empty: only then does it yield to another of its name.
	if parse.IsEmptyTree(t.Root) {
		w.out.WriteString(t.Root.String())
		w.line += strings.Count(t.Root.String(), "\n")
	} else {
		w.action(0, callNests+" 1")
		w.list(t.Root)
		w.action(0, callNests+" -1")
	}
	w.action(0, "end")
}

func (w *rewriter) list(list *parse.ListNode) {
	for _, node := range list.Nodes {
		w.node(node)
	}
}

func (w *rewriter) node(node parse.Node) {
	switch n := node.(type) {
	case *parse.TextNode:
		w.action(0, strconv.Quote(string(n.Text))+" | "+callPrints)
	case *parse.ActionNode:
		if len(n.Pipe.Decl) > 0 {
			w.action(n.Line, w.pipe(n.Pipe))
		} else {
			w.action(n.Line, w.pipe(n.Pipe)+" | "+callPrints)
		}
	case *parse.IfNode:
		w.branch("if", &n.BranchNode)
	case *parse.WithNode:
		w.branch("with", &n.BranchNode)
	case *parse.RangeNode:
		w.branch("range", &n.BranchNode)
	case *parse.TemplateNode:
		w.action(n.Line, "template "+strconv.Quote(n.Name)+" "+w.pipe(n.Pipe))
	default: // break and continue
		w.out.WriteString(n.String())
	}
}

func (w *rewriter) branch(keyword string, n *parse.BranchNode) {
	w.action(n.Line, keyword+" "+w.pipe(n.Pipe))
	if n.NodeType == parse.NodeRange {
		w.action(0, callNests+" 0")
	}
	w.list(n.List)
	if n.ElseList != nil {
		w.action(0, "else")
		w.list(n.ElseList)
	}
	w.action(0, "end")
}

func (w *rewriter) pipe(p *parse.PipeNode) string {
	if p == nil {
		return ""
	}
	var stages []string
	for i, cmd := range p.Cmds {
		function := ""
		if name, ok := cmd.Args[0].(*parse.IdentifierNode); ok {
			function = name.Ident
		}
		if i > 0 && walks(function, len(cmd.Args)) {
			stages = append(stages, callTakes)
		}
		words := make([]string, len(cmd.Args))
		for place, arg := range cmd.Args {
			words[place] = w.argument(function, place, arg)
		}
		stages = append(stages, strings.Join(words, " "))
		if function != "" {
			stages = append(stages, callMade)
		}
	}
	variables := collect(p.Decl, (*parse.VariableNode).String)
	switch {
	case len(variables) == 0:
		return strings.Join(stages, " | ")
	case p.IsAssign:
		return strings.Join(variables, ", ") + " = " + strings.Join(stages, " | ")
	}
	return strings.Join(variables, ", ") + " := " + strings.Join(stages, " | ")
}

func (w *rewriter) argument(function string, place int, arg parse.Node) string {
	text := w.operand(arg)
	if function == "tpl" && place == 1 {
		return "(" + callParses + " " + text + ")"
	}
	switch arg.(type) {
	case *parse.BoolNode, *parse.NilNode, *parse.NumberNode, *parse.StringNode:
		return text // a constant takes its type from the function
	}
	if place > 0 && walks(function, place) {
		return "(" + callTakes + " " + text + ")"
	}
	return text
}

func (w *rewriter) operand(node parse.Node) string {
	switch n := node.(type) {
	case *parse.PipeNode:
		return "(" + w.pipe(n) + ")"
	case *parse.ChainNode:
		return w.operand(n.Node) + "." + strings.Join(n.Field, ".")
	case *parse.IdentifierNode:
		if strings.HasPrefix(n.Ident, callPrefix) {
			w.reserved = n.Ident
		}
	}
	return node.String()
}

// walks reports whether a function may go through the whole of its argument at a place, counted
// from 1. Those that do not are what charts pass their entire context to.
func walks(function string, place int) bool {
	switch function {
	case "", "include", "tpl", "and", "or", "not", "len", "hasKey", "get", "set", "default", "empty":
		return false
	case "dict":
		return place%2 == 1
	}
	return true
}
