package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/ui"
)

// mostCompletions bounds how many logs a press of Tab reads.
const mostCompletions = 20

// addCompletions teaches the shell the arguments that the commands' usage lines name.
func (a *app) addCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		switch words := strings.Fields(cmd.Use); {
		case slices.ContainsFunc(words, func(word string) bool { return strings.Trim(word, "[].") == "RUN" }):
			cmd.ValidArgsFunction = a.completeRuns
		case slices.Contains(words, "PLAN"):
			cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"go"}, cobra.ShellCompDirectiveFilterFileExt)
		}
	}
}

func (a *app) completeRuns(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	// Cobra parses -C only after the hook that applies it.
	if len(args) > 0 && !strings.Contains(cmd.Use, "...") || a.enter() != nil {
		return nil, directive
	}
	store, err := a.store(cmd.Context())
	if err != nil {
		return nil, directive
	}
	runs, _ := store.List() // a shell has nowhere to show an error
	for _, run := range runs {
		if strings.HasPrefix(run.ID, typed) && len(ids) < mostCompletions {
			about := ui.Summarize(run, time.Now())
			ids = append(ids, cobra.CompletionWithDesc(run.ID, fmt.Sprintf("%s: %s", about.Status, about.Title)))
		}
	}
	return ids, directive
}
