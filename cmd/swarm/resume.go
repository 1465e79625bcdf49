package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
)

func (a *app) resumeCommand() *cobra.Command {
	var contextPath string
	cmd := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Go on with a run, repeating nothing that it finished",
		Long: `Resume runs the plan again, as its file is now, and answers each call that finished from the run's log.
The run keeps its flags, and those given here add to them.`,
		Example: `  swarm resume
  swarm resume k3f9qa --budget 25
  swarm resume --allow network`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.resume(cmd.Context(), args, config.Given(cmd.Flags()), contextPath)
		},
	}
	a.addRunFlags(cmd)
	addContextFlag(cmd, &contextPath)
	return cmd
}

func (a *app) resume(ctx context.Context, args, flags []string, contextPath string) error {
	at, err := a.reopen(ctx, args, flags)
	if err != nil {
		return err
	}
	if at.meta.Mode == event.ModeExec {
		return a.driveExec(ctx, at)
	}
	if at.meta.Mode == event.ModeDo || at.meta.Mode == event.ModeAsk {
		return a.resumeLoop(ctx, at, contextPath)
	}
	plan, err := currentPlan(ctx, at)
	if err != nil {
		return errors.Join(err, at.log.Close())
	}
	input, err := a.openContext(ctx, at, contextPath)
	if err != nil {
		return errors.Join(err, at.log.Close())
	}
	return a.drive(ctx, at, func(ctx context.Context, run *orchestrator.Run, _ ui.View) *event.Result {
		return run.Plan(ctx, plan, input)
	})
}

// currentPlan is the plan's file as it is now or, if that is gone, as it last ran.
func currentPlan(ctx context.Context, at *attempt) (*event.Plan, error) {
	logged := last[*event.Plan](at.earlier)
	if info, err := os.Stat(at.meta.Plan); err == nil && info.Mode().IsRegular() {
		if logged == nil {
			return loadPlan(ctx, at.meta.Plan, at.meta.Plan)
		}
		return loadPlan(ctx, at.meta.Plan, logged.Name)
	}
	if logged == nil {
		return nil, fmt.Errorf("run %s has not logged its plan, and %s is gone", at.log.ID, at.meta.Plan)
	}
	return logged, nil
}
