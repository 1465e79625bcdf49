package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"swarm/internal/config"
	"swarm/internal/doctor"
	"swarm/internal/starter"
	"swarm/internal/ui"
	"swarm/runtime"
)

func initCommand(a *app) *cobra.Command {
	var noRun bool
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented swarm.toml and a first plan",
		Long:    "Init detects the command that runs your tests, and tries it in the sandbox. It overwrites nothing, and leaves your own Go build as it is.",
		Example: "  swarm init\n  swarm run " + starter.Plan,
		Args:    wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, err := a.engine(cmd.Context())
			if err != nil {
				return err
			}
			if e.Repo == nil {
				return fmt.Errorf("%w. Nothing was written: swarm init sets up a git checkout", e.NoRepo)
			}
			files, err := starter.Write(e.Folder, runtime.API())
			table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
			for _, f := range files {
				if f.Kept {
					fmt.Fprintf(table, "kept\t%s\tit was there already\n", f.Path)
				} else {
					fmt.Fprintf(table, "wrote\t%s\t%s\n", f.Path, f.Purpose)
				}
			}
			if flushErr := table.Flush(); err != nil || flushErr != nil {
				return errors.Join(err, flushErr)
			}
			if !noRun {
				a.say("trying setup and verify in the sandbox; --no-run leaves that out")
				fmt.Fprintln(a.stdout)
				tried := doctor.CheckVerify(cmd.Context(), e.Repo, config.Given(cmd.Flags()), true)
				if err := ui.Findings(a.stdout, []doctor.Finding{tried}, false); err != nil {
					return err
				}
			}
			fmt.Fprintf(a.stdout, "\nNext: swarm run %s\n", fromHere(filepath.Join(e.Folder, starter.Plan)))
			return nil
		},
	}
	config.AddFlags(cmd.Flags(), "allow", "no-sandbox")
	cmd.Flags().BoolVar(&noRun, "no-run", false, "do not run setup and verify")
	return cmd
}

// fromHere makes a path relative to the working directory, if it can.
func fromHere(path string) string {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if rel, relErr := filepath.Rel(dir, path); err == nil && relErr == nil {
		return rel
	}
	return path
}
