package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"swarm/internal/starter"
	"swarm/runtime"
)

func initCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Write a commented swarm.toml and a first plan",
		Long:    "Init detects the command that runs your tests. It overwrites nothing, and leaves your own Go build as it is.",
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
			fmt.Fprintf(a.stdout, "\nNext: swarm run %s\n", fromHere(filepath.Join(e.Folder, starter.Plan)))
			return nil
		},
	}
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
