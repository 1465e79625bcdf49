package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/redact"
	"swarm/internal/text"
	"swarm/internal/ui"
	"swarm/protocol/event"
)

// printsEvents is the annotation of a command whose --json is a stream of
// events. The value "always" needs no flag.
const printsEvents = "prints-events"

func (a *app) addOutputFlags(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{printsEvents: "with --json"}
	cmd.Flags().BoolVar(&a.json, "json", false, "print events as JSON lines, and nothing else, on stdout")
	cmd.Flags().BoolVarP(&a.quiet, "quiet", "q", false, "print no progress")
}

// say tells the user one thing, outside any run's view.
func (a *app) say(message string) {
	fmt.Fprintln(a.stderr, "swarm:", text.Block(redact.New(os.Environ()).String(message)))
}

// fail reports an error that no run has reported. Whoever asked for events
// still gets a first and a last one.
func (a *app) fail(cmd *cobra.Command, result *event.Result) {
	// The error may be that the flags could not be parsed.
	args := os.Args
	if dash := slices.Index(args, "--"); dash >= 0 {
		args = args[:dash]
	}
	when := cmd.Annotations[printsEvents]
	if when != "always" && (when == "" || !a.json && !slices.Contains(args, "--json")) {
		a.say(result.Error)
		return
	}
	view := ui.New(ui.Options{Stdout: a.stdout, Stderr: a.stderr, JSON: true})
	view.Handle(event.Event{Time: time.Now(), Body: &event.Meta{Schema: event.Schema, Version: version()}})
	view.Handle(event.Event{Time: time.Now(), Body: result})
	if err := view.Close(); err != nil {
		a.say(err.Error())
	}
}
