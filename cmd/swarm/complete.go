package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/doctor"
	"swarm/internal/policy"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
)

// mostCompletions bounds how many logs a press of Tab reads.
const mostCompletions = 20

// inOrder has the shell offer just what it is given, unsorted.
const inOrder = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder

// addCompletions teaches the shell the arguments that the commands' usage lines name, and the values of some flags.
func (a *app) addCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		switch words := strings.Fields(cmd.Use); {
		case slices.ContainsFunc(words, func(word string) bool { return strings.Trim(word, "[].") == "RUN" }):
			cmd.ValidArgsFunction = a.completeRuns
		case slices.Contains(words, "PLAN"):
			cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"go"}, cobra.ShellCompDirectiveFilterFileExt)
		}
		for flag, complete := range map[string]cobra.CompletionFunc{
			"agent": a.completeAgents, "allow": completeGrants, "thread": a.completeThreads,
			"split": cobra.FixedCompletions(splits, inOrder), "forge": cobra.FixedCompletions(forges, inOrder),
		} {
			_ = cmd.RegisterFlagCompletionFunc(flag, complete) // it fails if the command has no such flag
		}
	}
}

func (a *app) completeRuns(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	// Cobra parses -C only after the hook that applies it.
	if len(args) > 0 && !strings.Contains(cmd.Use, "...") || a.enter() != nil {
		return nil, inOrder
	}
	runs, _ := a.runs(cmd.Context()) // a shell has nowhere to show an error
	for _, run := range runs {
		if strings.HasPrefix(run.ID, typed) && len(ids) < mostCompletions {
			about := ui.Summarize(run, time.Now())
			ids = append(ids, cobra.CompletionWithDesc(run.ID, fmt.Sprintf("%s: %s", about.Status, about.Title)))
		}
	}
	return ids, inOrder
}

func (a *app) completeThreads(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if a.enter() != nil {
		return nil, inOrder
	}
	found, err := a.findRun(cmd.Context(), args)
	if err != nil {
		return nil, inOrder
	}
	run, err := ui.Read(found, display.Options{Limit: 200, Brief: true})
	if err != nil {
		return nil, inOrder
	}
	for _, t := range run.Threads {
		ids = append(ids, cobra.CompletionWithDesc(t.ID, t.Badge().Text+": "+t.Name()))
	}
	return ids, inOrder
}

func (a *app) completeAgents(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	settings, _, _ := userSettings(nil) // without them, the agents that swarm knows by itself remain
	return doctor.AgentNames(settings), inOrder
}

func completeGrants(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return policy.Grants{policy.Network, policy.Install, policy.Push, policy.Secrets, policy.Delete}.Strings(), inOrder
}
