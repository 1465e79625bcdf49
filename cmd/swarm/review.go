package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/edits"
	"swarm/internal/redact"
	"swarm/internal/ui"
	"swarm/internal/ui/browse"
	"swarm/internal/ui/display"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

func reviewCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "review [RUN]",
		Short: "Read a run's change with like edits grouped, the unusual first",
		Long: `Review shows each edit once, however many threads made it. It calls no model.
On a terminal it is a keyboard view, in which you can also reject threads, have them redone, and land.`,
		Example: `  swarm review
  swarm review k3f9ab | less
  swarm review --json | jq -r '.unusual[]'`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !asJSON {
				return a.showReview(cmd.Context(), runID(args), orchestrator.Overrides{})
			}
			_, review, err := a.review(cmd.Context(), runID(args), display.Options{Brief: true})
			if err != nil {
				return err
			}
			return ui.WriteJSON(a.stdout, ui.DescribeReview(review))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// showReview prints a review or, on a terminal, lets the user go through it and carries out what they choose.
func (a *app) showReview(ctx context.Context, id string, o orchestrator.Overrides) (err error) {
	screen := ui.Terminal{In: a.stdin, Out: a.stdout}
	view, keep := browse.Config{In: screen.In, Out: screen.Out, Paint: screen.Painter()}, display.Options{Limit: 20_000, Brief: !screen.Draws()}
	for {
		if view.Run, view.Review, err = a.review(ctx, id, keep); err != nil {
			return err
		}
		if view.Run.Meta.Mode == event.ModeRepos {
			err := a.showSet(ctx, view.Run, false)
			ui.PrintGroups(a.stdout, view.Run, view.Review)
			return err
		}
		if id = view.Run.ID(); keep.Brief || len(view.Run.Threads) == 0 {
			return ui.PrintReview(a.stdout, view.Run, view.Review, time.Now())
		}
		looking, stop := untilSignalled(ctx)
		choice, err := browse.Run(looking, view)
		stop()
		switch {
		case err != nil || choice.Action == browse.Leave:
			return err
		case choice.Action == browse.Land:
			return a.drive(ctx, landing(id, o))
		case choice.Action == browse.Undo:
			view.Note, err = a.undoInReview(ctx, id)
		default:
			view.Note, err = a.reviseInReview(ctx, id, choice, o)
		}
		if errors.As(err, new(exitCode)) {
			return err
		}
		if view.Marks = (browse.Choice{}); err != nil {
			view.Marks, view.Note = choice, redact.New(os.Environ()).String(err.Error())
		}
	}
}

func (a *app) undoInReview(ctx context.Context, id string) (note string, err error) {
	e, err := a.engine(ctx)
	if err != nil {
		return "", err
	}
	undone, err := e.Undo(ctx, id, orchestrator.UndoOptions{})
	if err != nil {
		return "", err
	}
	a.say(describeUndo(undone))
	return "The landing is undone.", nil
}

// reviseInReview returns an exit status if the attempt stopped short, since its summary then says what to do.
func (a *app) reviseInReview(ctx context.Context, id string, marks browse.Choice, o orchestrator.Overrides) (note string, err error) {
	end, err := a.attempt(ctx, func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
		return e.Revise(ctx, id, orchestrator.Revision{Reject: slices.Collect(maps.Keys(marks.Reject)), Redo: marks.Redo}, o)
	})
	switch {
	case err != nil:
		return "", err
	case !end.finished():
		return "", end.code
	case end.status == event.Partial:
		return "The result was built again, and some threads are not in it. Tab lists them.", nil
	}
	return "The result was built again.", nil
}

// showSample prints the change that a sample has made.
func (a *app) showSample(ctx context.Context, id string) {
	run, review, err := a.review(ctx, id, display.Options{Brief: true})
	if err != nil {
		a.say(err.Error())
		return
	}
	ui.PrintSample(a.stderr, run, review)
}

func (a *app) review(ctx context.Context, id string, keep display.Options) (*display.Run, *edits.Review, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return nil, nil, err
	}
	stored, err := e.Find(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	run, err := ui.Read(stored, keep)
	if err != nil {
		return nil, nil, err
	}
	review, err := e.Review(ctx, stored, run.Run, redact.New(os.Environ()).String)
	return run, review, err
}
