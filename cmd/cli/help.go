package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnlog/turnlog/domain/texts"
)

// helpWidth is the column at which the help is wrapped.
const helpWidth = 100

// A flagGroup is a heading in a command's help. Groups, and the flags in each, come in the order of their definition.
type flagGroup struct {
	title string
	// explainedBy is set for flags that many commands have, and that few users need. The help of that command explains
	// them, and the help of all others only names them.
	explainedBy string
}

const groupAnnotation = "group"

// add adds the flags that define declares to a set, as members of the group.
func (g flagGroup) add(to *pflag.FlagSet, define func(*pflag.FlagSet)) {
	flags := newFlagSet()
	define(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		_ = flags.SetAnnotation(f.Name, groupAnnotation, []string{g.title, g.explainedBy}) // fails only for an unknown flag
		to.AddFlag(f)
	})
}

// newFlagSet returns a set that keeps its flags in the order of their definition.
func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

func groupOf(f *pflag.Flag) flagGroup {
	if a := f.Annotations[groupAnnotation]; a != nil {
		return flagGroup{title: a[0], explainedBy: a[1]}
	}
	return flagGroup{title: "Flags"}
}

// A commandGroup is a heading in a list of commands.
type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// setHelp gives root the commands of the groups, and gives it and them their help.
func setHelp(root *cobra.Command, groups []commandGroup) {
	for _, group := range groups {
		root.AddCommand(group.commands...)
	}
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		listed := []commandGroup{{"Commands", cmd.Commands()}}
		if cmd == root {
			listed = groups
		}
		printHelp(cmd.OutOrStdout(), cmd, listed)
	})
}

func printHelp(w io.Writer, cmd *cobra.Command, groups []commandGroup) {
	fmt.Fprintf(w, "%s\n\nUsage:\n", wrap(cmp.Or(cmd.Long, cmd.Short+"."), ""))
	if cmd.Runnable() && (!cmd.HasAvailableSubCommands() || cmd.Use != cmd.Name()) {
		fmt.Fprintf(w, "  %s\n", cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "  %s COMMAND\n", cmd.CommandPath())
	}
	if args := strings.FieldsFunc(cmd.Use, func(r rune) bool { return strings.ContainsRune(" []|", r) }); slices.Contains(args, "ID") {
		fmt.Fprintln(w, "\nID is an id that `turnlog status` lists, the start of one, or `last` for the newest.")
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	if cmd.HasAvailableSubCommands() {
		for _, group := range groups {
			printCommands(w, group)
		}
	}
	printFlags(w, cmd)
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "\n`%s COMMAND --help` says more about a command.\n", cmd.CommandPath())
	}
}

func printCommands(w io.Writer, group commandGroup) {
	fmt.Fprintf(w, "\n%s:\n", group.title)
	for _, cmd := range group.commands {
		if cmd.IsAvailableCommand() {
			fmt.Fprintf(w, "  %-12s %s\n", cmd.Name(), cmd.Short)
		}
	}
}

// printFlags explains a command's flags group by group, and then names those that another command's help explains.
func printFlags(w io.Writer, cmd *cobra.Command) {
	var order []flagGroup
	members := map[flagGroup]*pflag.FlagSet{}
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		g := groupOf(f)
		if members[g] == nil {
			order = append(order, g)
			members[g] = newFlagSet()
		}
		members[g].AddFlag(f)
	})
	var named strings.Builder
	for _, g := range order {
		if g.explainedBy == "" || g.explainedBy == cmd.Name() {
			fmt.Fprintf(w, "\n%s:\n%s", g.title, members[g].FlagUsagesWrapped(helpWidth))
			continue
		}
		var names []string
		members[g].VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		fmt.Fprintf(&named, "\n%s (see `turnlog %s --help`):\n%s\n", g.title, g.explainedBy, wrap(strings.Join(names, ", "), "      "))
	}
	fmt.Fprint(w, named.String())
}

// printUsageError says what is wrong with a command line, and where to look.
func printUsageError(w io.Writer, cmd *cobra.Command, err error) {
	problem := err.Error()
	if strings.Contains(problem, "arg(s)") { // Cobra's errors about the number of arguments have no type
		problem = explainArgumentCount(cmd)
	}
	fmt.Fprintf(w, "turnlog: %s\nUsage: %s\nSee `%s --help`.\n", texts.Printable(problem), cmd.UseLine(), cmd.CommandPath())
}

func explainArgumentCount(cmd *cobra.Command) string {
	args := cmd.Flags().Args()
	for count := len(args) - 1; count >= 0; count-- {
		if cmd.ValidateArgs(args[:count]) == nil {
			return fmt.Sprintf("there are too many arguments, from %.40q on; put text that has spaces in quotes", args[count])
		}
	}
	return "an argument is missing"
}

// wrap indents each line of text, and breaks it between words to fit helpWidth. A line that starts with a space is
// already laid out, and stays as it is.
func wrap(text, indent string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		line = indent + line
		for isProse := !strings.HasPrefix(line, indent+" "); isProse && len(line) > helpWidth; {
			end := strings.LastIndexByte(line[:helpWidth+1], ' ')
			if end <= len(indent) {
				break
			}
			lines = append(lines, line[:end])
			line = indent + line[end+1:]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
