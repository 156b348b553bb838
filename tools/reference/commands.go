package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/axle-hub/axle/agent"
	"github.com/axle-hub/axle/internal/cli"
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
