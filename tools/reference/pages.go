package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/axle-hub/axle/agent"
	"github.com/axle-hub/axle/internal/cli"
	"github.com/axle-hub/axle/internal/composition/function"
)

func writeCommands(p *page, _ string) error {
	root := cli.Root()
	root.InitDefaultCompletionCmd()
	commands := append(runnable(root), agent.Command())

	p.heading(1, "Commands")
	var index [][]string
	for _, cmd := range commands {
		index = append(index, []string{link(cmd.CommandPath()), cmd.Short})
	}
	p.table(index, "Command", "Does")
	for _, cmd := range commands {
		p.heading(2, cmd.CommandPath())
		p.listing("text", cmd.UseLine())
		p.paragraph(prose(cmp.Or(cmd.Long, cmd.Short+".")))
		p.listing("sh", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
		p.table(slices.Concat(flagRows(cmd.LocalFlags()), flagRows(cmd.InheritedFlags())), "Flag", "Default", "Meaning")
	}
	return nil
}

// runnable returns the commands at and below cmd that do more than hold others. Every parent is
// runnable, to reject unknown subcommands, so one with work of its own is known by its example.
func runnable(cmd *cobra.Command) (found []*cobra.Command) {
	if cmd.Runnable() && (!cmd.HasSubCommands() || cmd.Example != "") {
		found = append(found, cmd)
	}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			found = append(found, runnable(child)...)
		}
	}
	return found
}

func flagRows(flags *pflag.FlagSet) (rows [][]string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(f)
		spelling := code(strings.TrimSpace("--" + f.Name + " " + argument))
		if f.Shorthand != "" {
			spelling = code("-"+f.Shorthand) + ", " + spelling
		}
		value := f.DefValue
		if value == "false" || value == "[]" {
			value = ""
		}
		rows = append(rows, []string{spelling, code(value), usage})
	})
	return rows
}

func writeFunctions(p *page, _ string) error {
	p.heading(1, "Built-in functions")
	p.paragraph("These functions run in the hub, and need no Function or pod. A step of a [pipeline](../compositions.md#pipelines)\n" +
		"selects one by the end of its `functionRef.name` or, if no Function has that name, by the API group of its input.")
	var rows [][]string
	for _, f := range function.Builtins {
		rows = append(rows, []string{code(f.Name), code(f.InputGroup), f.Description})
	}
	p.table(rows, "Name ends in", "Input's API group", "Supports")
	return nil
}

func writeValues(p *page, root string) error {
	p.heading(1, "Chart values")
	p.paragraph("Each chart's schema refuses a value that is not listed here. [Install](../install.md) shows their use.")
	for _, chart := range []string{"axle-hub", "axle-agent"} {
		text, err := os.ReadFile(filepath.Join(root, "charts", chart, "values.yaml"))
		if err != nil {
			return err
		}
		rows, err := valueRows(text)
		if err != nil {
			return fmt.Errorf("chart %s: %w", chart, err)
		}
		p.heading(2, chart)
		p.table(rows, "Value", "Default", "Meaning")
	}
	return nil
}

func valueRows(text []byte) ([][]string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	return valuesBelow("", document.Content[0])
}

// valuesBelow takes a key with a comment for a value, and one without for a group of values.
func valuesBelow(prefix string, group *yaml.Node) (rows [][]string, err error) {
	for i := 0; i < len(group.Content); i += 2 {
		key, node := group.Content[i], group.Content[i+1]
		path := prefix + key.Value
		if key.HeadComment == "" {
			if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
				return nil, fmt.Errorf("%s has no comment above it", path)
			}
			more, err := valuesBelow(path+".", node)
			if err != nil {
				return nil, err
			}
			rows = append(rows, more...)
			continue
		}
		var value any
		if err := node.Decode(&value); err != nil {
			return nil, err
		}
		rows = append(rows, []string{code(path), code(literal(value)), strings.ReplaceAll("\n"+key.HeadComment, "\n#", " ")})
	}
	return rows, nil
}
