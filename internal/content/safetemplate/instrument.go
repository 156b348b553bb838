package safetemplate

import (
	"fmt"
	"slices"
	"text/template/parse"
)

// The names under which instrumented templates call the meter. Each function returns its argument.
const (
	checkFunc  = "_"
	madeFunc   = "_made"
	rangedFunc = "_ranged"
)

// What package text/template allocates to run a block, in units of workUnit bytes. Variables and
// arguments stay in memory while a template calls itself.
const (
	workUnit                            = 32
	operandWork, callWork, variableWork = 1, 4, 4
)

const maxNesting = 1000

// Package text/template has no hook for loops and calls, so these marks are put into the tree as
// text. The output knows them by their address, and prints nothing for them. The length of an
// enter or leave mark is the depth of the template's blocks, and that of a work mark is its block's work.
var (
	workMark  [maxSourceBytes]byte
	loopMark  [1]byte
	enterMark [maxNesting + 1]byte
	leaveMark [maxNesting + 1]byte
)

type instrumenter struct {
	tree    *parse.Tree
	calls   func(function string)
	deepest int
	// work is that of the block being walked, without the blocks in it.
	work      int
	including bool
}

// instrument rewrites a template so that it reports its work. It calls calls with the name of each function that
// the template uses.
func instrument(tree *parse.Tree, calls func(string)) error {
	if tree == nil {
		return nil
	}
	in := &instrumenter{tree: tree, calls: calls}
	in.walk(tree.Root, 1)
	if in.deepest > maxNesting {
		return fmt.Errorf("template %q nests deeper than the limit of %d", tree.Name, maxNesting)
	}
	tree.Root.Nodes = slices.Concat(mark(enterMark[:in.deepest]), tree.Root.Nodes, mark(leaveMark[:in.deepest]))
	return nil
}

func mark(text []byte) []parse.Node {
	return []parse.Node{&parse.TextNode{NodeType: parse.NodeText, Text: text}}
}

func (in *instrumenter) walk(node parse.Node, depth int) {
	if in.deepest = max(in.deepest, depth); depth > maxNesting {
		return
	}
	switch n := node.(type) {
	case *parse.ListNode:
		outer := in.work
		in.work = 0
		for _, child := range n.Nodes {
			in.walk(child, depth)
		}
		for ; in.work > 0; in.work -= len(workMark) {
			n.Nodes = append(mark(workMark[:min(in.work, len(workMark))]), n.Nodes...)
		}
		in.work = outer
	case *parse.ActionNode:
		in.walk(n.Pipe, depth)
		if len(n.Pipe.Decl) == 0 { // it prints
			n.Pipe.Cmds = append(n.Pipe.Cmds, in.call(checkFunc, n.Pos))
		}
	case *parse.IfNode:
		in.branch(&n.BranchNode, depth)
	case *parse.WithNode:
		in.branch(&n.BranchNode, depth)
	case *parse.RangeNode:
		in.branch(&n.BranchNode, depth)
		n.Pipe.Cmds = append(n.Pipe.Cmds, in.call(rangedFunc, n.Pos))
		n.List.Nodes = append(mark(loopMark[:]), n.List.Nodes...)
	case *parse.TemplateNode:
		if n.Pipe != nil {
			in.walk(n.Pipe, depth)
		}
	case *parse.ChainNode:
		in.walk(n.Node, depth)
	case *parse.PipeNode:
		in.pipe(n, depth+1)
	case *parse.IdentifierNode:
		in.calls(n.Ident)
	}
}

func (in *instrumenter) branch(n *parse.BranchNode, depth int) {
	in.walk(n.Pipe, depth)
	in.walk(n.List, depth+1)
	if n.ElseList != nil {
		in.walk(n.ElseList, depth+1)
	}
}

func (in *instrumenter) pipe(n *parse.PipeNode, depth int) {
	var commands []*parse.CommandNode
	in.work += variableWork * len(n.Decl)
	for i, command := range n.Cmds {
		function, named := command.Args[0].(*parse.IdentifierNode)
		if in.work += operandWork * len(command.Args); named {
			in.work += callWork
		}
		// An error quotes the call, at each level of a recursion. An outer call's text covers those in it.
		outermost := named && function.Ident == "include" && !in.including
		if outermost {
			in.work, in.including = in.work+8*len(command.String())/workUnit, true
		}
		for _, arg := range command.Args {
			in.walk(arg, depth)
		}
		in.including = in.including && !outermost
		// These two print their operands when they cannot compare them.
		if named && (function.Ident == "eq" || function.Ident == "ne") {
			in.checkOperands(command)
			if i > 0 {
				commands = append(commands, in.call(checkFunc, command.Pos))
			}
		}
		commands = append(commands, command)
		// A method, such as a time's Format, is not wrapped as functions are.
		if !named && (i > 0 || len(command.Args) > 1) {
			commands = append(commands, in.call(madeFunc, command.Pos))
		}
	}
	n.Cmds = commands
}

func (in *instrumenter) checkOperands(command *parse.CommandNode) {
	for i, arg := range command.Args[1:] {
		switch arg.(type) {
		case *parse.StringNode, *parse.NumberNode, *parse.BoolNode, *parse.NilNode:
		default:
			check := in.call(checkFunc, arg.Position(), arg)
			command.Args[i+1] = &parse.PipeNode{NodeType: parse.NodePipe, Pos: arg.Position(), Cmds: []*parse.CommandNode{check}}
		}
	}
}

func (in *instrumenter) call(name string, pos parse.Pos, args ...parse.Node) *parse.CommandNode {
	in.work += callWork / 2
	function := parse.NewIdentifier(name).SetTree(in.tree).SetPos(pos)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: append([]parse.Node{function}, args...)}
}
