package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/redact"
	"swarm/internal/runlog"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
	"swarm/internal/ui/report"
	"swarm/orchestrator"
)

func reportCommand(a *app) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Write a run as one HTML page: its change, timeline, transcripts and cost",
		Example: `  swarm report -o run.html
  swarm report k3f9ab -o - > run.html`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := a.engine(cmd.Context())
			if err != nil {
				return err
			}
			run, err := e.Find(cmd.Context(), runID(args))
			if err != nil {
				return err
			}
			page, err := reportPage(cmd.Context(), e, run)
			if err != nil {
				return err
			}
			if output == "-" {
				_, err = a.stdout.Write(page)
				return err
			}
			path := cmp.Or(output, "swarm-"+run.ID+".html")
			if err := os.WriteFile(path, page, 0o644); err != nil {
				return fmt.Errorf("writing the report: %w", err)
			}
			fmt.Fprintf(a.stderr, "Wrote the report of run %s to %s\n", run.ID, path)
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write, or - for stdout (default: swarm-RUN.html)")
	return cmd
}

func reportPage(ctx context.Context, e *orchestrator.Engine, run runlog.Run) ([]byte, error) {
	folded, err := ui.Read(run, display.Options{Limit: report.TextLimit})
	if err != nil {
		return nil, err
	}
	options := report.Options{Redact: redact.New(os.Environ()).String, Now: time.Now()}
	// If the repository is gone, the page says how to get each diff.
	if repo, _ := e.RepoOf(ctx, run, folded.Run); repo != nil {
		options.Diff, options.Between = repo.Diffs.Diff, repo.Diffs.Between
	}
	if folded.Origin != nil {
		if options.Review, err = e.Review(ctx, run, folded.Run, options.Redact); err != nil {
			options.NoReview = err.Error()
		}
	}
	var page bytes.Buffer
	err = report.Write(ctx, &page, folded, options)
	return page.Bytes(), err
}
