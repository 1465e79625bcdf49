package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"swarm/internal/config"
	"swarm/internal/forge"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
	"swarm/orchestrator"
)

// pullFlags say how a result goes out as pull requests.
const pullFlags = "split max-files draft label base forge"

func (a *app) addPullFlags(flags *pflag.FlagSet) {
	oneOf := func(to *string, choices ...string) func(string) error {
		return func(value string) error {
			if *to = value; !slices.Contains(choices, value) {
				return errors.New("it must be one of " + strings.Join(choices, ", "))
			}
			return nil
		}
	}
	flags.Func("split", "open a request for each of the `PARTS`: owners, folders or threads; none for one in all", oneOf(&a.pulls.Split, splits...))
	flags.Func("max-files", "put at most `N` files in a request, unless they pass only together; 0 for any number", func(value string) (err error) {
		if a.pulls.MaxFiles, err = strconv.Atoi(value); err != nil || a.pulls.MaxFiles < 0 {
			return errors.New("it must be a number, 0 or more")
		} else if a.pulls.MaxFiles == 0 {
			a.pulls.MaxFiles = -1 // as opposed to the last publishing's
		}
		return nil
	})
	flags.BoolVar(&a.pulls.Draft, "draft", false, "open the requests as drafts")
	flags.StringSliceVar(&a.pulls.Labels, "label", nil, "give the requests this `LABEL`; give several with commas")
	flags.StringVar(&a.pulls.Base, "base", "", "the `BRANCH` of the remote that the requests are for (default: your branch's upstream)")
	flags.Func("forge", "the `KIND` of a remote that swarm does not know: github, gitlab or gitea", oneOf(&a.pulls.Forge, forges...))
}

// The values of --split and --forge.
var (
	splits = []string{"owners", "folders", "threads", "none"}
	forges = []string{forge.GitHub, forge.GitLab, forge.Gitea}
)

// addPullRunFlags lets a command that runs threads open requests in place of landing.
func (a *app) addPullRunFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.publishes, "pr", false, "push the result and open pull requests, in place of landing it")
	a.addPullFlags(cmd.Flags())
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for name := range strings.FieldsSeq(pullFlags) {
			if cmd.Flags().Changed(name) && !a.publishes {
				return fmt.Errorf("--%s is about pull requests, so it needs --pr", name)
			}
		}
		return nil
	}
}

func prCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pr [RUN]",
		Short: "Push a run's result, and open or update its pull requests",
		Long: `Pr puts the run's change on the tip of the remote's branch, without your unpushed commits. Each request must pass
verify there by itself, and parts that pass only together are joined. Run it again to update the same requests.
It keeps the flags of its last use.`,
		Example: `  swarm pr
  swarm pr k3f9qa --split owners --max-files 40 --dry-run
  swarm pr --draft --label cleanup -m "api: wrap returned errors"`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.publishes = true
			if isSet, err := a.onSet(cmd, args, true); isSet {
				return err
			}
			return a.drive(cmd.Context(), func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
				return e.Land(ctx, runID(args), a.overrides(cmd))
			})
		},
	}
	a.addPullFlags(cmd.Flags())
	cmd.Flags().BoolVar(&a.pulls.DryRun, "dry-run", false, "verify and list the parts, and push nothing")
	config.AddFlags(cmd.Flags(), "verify", "verify-timeout", "allow", "no-sandbox")
	addCommitFlags(cmd)
	a.addOutputFlags(cmd)
	cmd.AddCommand(prStatusCommand(a), prCloseCommand(a))
	return cmd
}

func prStatusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "Show the checks, review and merge state of a run's pull requests",
		Example: `  swarm pr status
  swarm pr status --json | jq -r '.pulls[] | select(.checks == "failing") | .url'`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			statuses, err := a.pullStatuses(cmd.Context(), runID(args))
			switch {
			case err != nil:
				return err
			case asJSON:
				return ui.WriteJSON(a.stdout, ui.Pulls{Pulls: statuses})
			}
			return ui.ListPulls(a.stdout, statuses)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func (a *app) pullStatuses(ctx context.Context, id string) ([]forge.Status, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := e.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	run, err := ui.Read(stored, display.Options{Brief: true})
	if err != nil {
		return nil, err
	}
	return e.PullStatuses(ctx, stored.ID, run.Run)
}

func prCloseCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "close [RUN]",
		Short:   "Withdraw a run's open pull requests",
		Long:    "Close closes the requests and leaves their branches, so that swarm pr can open the same ones again.",
		Example: `  swarm pr close k3f9qa`,
		Args:    wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := a.engine(cmd.Context())
			if err != nil {
				return err
			}
			closed, err := e.ClosePulls(cmd.Context(), runID(args))
			for _, url := range closed {
				a.say("closed " + url)
			}
			if len(closed) == 0 && err == nil {
				a.say("no request of the run is open")
			}
			return err
		},
	}
}
