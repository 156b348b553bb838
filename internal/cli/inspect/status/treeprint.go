package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/axle-hub/axle/internal/cli/output"
)

// Print prints the tree. Of each node's children, those that are well share one line.
func (t *Tree) Print(p output.Printer) { t.print(&treePrinter{Printer: p, fold: true}) }

// PrintAll prints every resource of the tree.
func (t *Tree) PrintAll(p output.Printer) { t.print(&treePrinter{Printer: p}) }

func (t *Tree) print(w *treePrinter) {
	w.Header("RESOURCE", "SPOKE", "SYNCED", "READY", "HEALTHY", "DRIFTED", "MESSAGE")
	w.printNode(t.Node, "", "")
	if t.Omitted.Resources > 0 {
		w.Line("And ", t.Omitted.Resources, " more resources: the claim's status has room only for the gravest.")
	}
	t.notices.print(w.Printer)
}

type treePrinter struct {
	output.Printer
	fold bool
}

// printNode prints an Object and its resource as one. A node's message is shown only if no
// descendant has one, or if the node is a root cause.
func (w *treePrinter) printNode(n *Node, branch, indent string) {
	title, children, cause := n.Title(), n.Children, n.RootCause
	if target := n.Target(); target != nil {
		title, children, cause = fmt.Sprintf("%s (Object %s)", target.Title(), n.Name), nil, cause || target.RootCause
	}
	message := output.Plain.Of(n.Message)
	for _, child := range children {
		for below := range child.All() {
			if below.Message != "" {
				message.Text = ""
			}
		}
	}
	switch {
	case cause:
		message = output.Bad.Of("ROOT CAUSE: " + cmp.Or(n.Message, "it is not Ready"))
	case n.Retained != "":
		message = output.Warn.Of("RETAINED as " + n.Retained)
	}
	w.Row(branch+title, n.Spoke, output.State(n.Synced), output.State(n.Ready), output.State(n.Healthy), driftedCell(n.Conditions), message)

	shown := slices.DeleteFunc(slices.Clone(children), (*Node).IsFine)
	folded := slices.DeleteFunc(slices.Clone(children), func(child *Node) bool { return !child.IsFine() })
	// A single resource is printed itself, since its line is as short as a count.
	if !w.fold || len(folded) == 1 && countResources(folded) == 1 {
		shown, folded = children, nil
	}
	for i, child := range shown {
		if i == len(shown)-1 && len(folded) == 0 {
			w.printNode(child, indent+"└─ ", indent+"   ")
		} else {
			w.printNode(child, indent+"├─ ", indent+"│  ")
		}
	}
	if len(folded) > 0 {
		w.printFolded(folded, indent+"└─ ", len(shown) > 0)
	}
}

func (w *treePrinter) printFolded(nodes []*Node, branch string, besideOthers bool) {
	var spokes []string
	for _, n := range nodes {
		spokes = append(spokes, n.Spoke)
	}
	slices.Sort(spokes)
	spokes = slices.Compact(spokes)
	spoke, title := spokes[0], fmt.Sprint(countResources(nodes), " resources")
	if besideOthers {
		title = fmt.Sprint(countResources(nodes), " more resources")
	}
	if spokes = slices.DeleteFunc(spokes, func(name string) bool { return name == "" }); len(spokes) > 1 {
		spoke = fmt.Sprint(len(spokes), " spokes")
	}
	w.Row(branch+title, spoke, "", "", "", "", output.Good.Of("all well; --all lists them"))
}

// countResources counts the lines that nodes would take.
func countResources(nodes []*Node) (count int) {
	for _, n := range nodes {
		if count++; n.Target() == nil {
			count += countResources(n.Children)
		}
	}
	return count
}
