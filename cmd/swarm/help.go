package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A group is the commands, or the flags, under one heading of the help.
type group struct {
	title string
	names string
}

func commandGroups() []group {
	return []group{
		{"Get started:", "demo init doctor"},
		{"Make a change, or ask a question:", "run do ask check"},
		{"Look at a run:", "show review diff report runs"},
		{"Finish a run, or take it back:", "resume reject redo land pr undo clean"},
		{"Serve other programs and machines:", "exec mcp runtime worker"},
		{"About swarm:", "version help completion"},
	}
}

func flagGroups() []group {
	return []group{
		{"Merging and landing:", "verify verify-timeout no-repair no-land dirty"},
		{"The commits that land:", "history message squash signoff no-hook"},
		{"Pull requests:", "pr " + pullFlags},
		{"Models and agents:", "model sub-model thread-model repair-model effort agent"},
		{"Limits:", "budget agent-reserve jobs llm-jobs max-tokens max-output-tokens max-threads max-steps max-iterations max-depth plan-cpu"},
		{"Access:", "allow auto no-sandbox"},
		{"Cluster:", "cluster cluster-creds cluster-ca cluster-cert cluster-key"},
		{"Output:", "json quiet"},
	}
}

// fewFlags is the most flags that are easier to read as one list.
const fewFlags = 8

// groupHelp sorts the root's commands, and each command's flags, by task.
func groupHelp(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	for _, g := range commandGroups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for name := range strings.FieldsSeq(g.names) {
			cmd, _, _ := root.Find([]string{name}) // a test checks the names
			cmd.GroupID = g.title
			root.RemoveCommand(cmd) // and add it last, since the help keeps this order
			root.AddCommand(cmd)
		}
	}
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "groupedFlags .LocalFlags", 1))
}

// groupedFlags lists a command's own flags, and then those of each group.
func groupedFlags(flags *pflag.FlagSet) string {
	var own []string
	flags.VisitAll(func(f *pflag.Flag) { own = append(own, f.Name) })
	if len(own) <= fewFlags {
		return flags.FlagUsages()
	}
	list := func(names []string) string {
		some := &pflag.FlagSet{}
		for _, name := range names {
			if f := flags.Lookup(name); f != nil {
				some.AddFlag(f)
			}
		}
		return some.FlagUsages()
	}
	var groups strings.Builder
	for _, g := range flagGroups() {
		names := strings.Fields(g.names)
		own = slices.DeleteFunc(own, func(name string) bool { return slices.Contains(names, name) })
		if usages := list(names); usages != "" {
			fmt.Fprintf(&groups, "\n%s\n%s", g.title, usages)
		}
	}
	return list(own) + groups.String()
}
