package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"swarm/internal/suggest"
)

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "swarm",
		Short: "Run coding threads in parallel git worktrees, and land only what passes",
		Example: `  swarm demo
  swarm run plan.go --verify "go test ./..."`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.enter() },
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", "", "work as if started in `DIR`")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(a.commands()...)
	a.addCompletions(root)
	return root
}

func flagError(cmd *cobra.Command, err error) error {
	hint := ""
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		hint = suggest.Hint("--"+unknown.GetSpecifiedName(), names)
	}
	return fmt.Errorf("%w%s. See: %s --help", err, hint, cmd.CommandPath())
}

// wantArgs accepts from least to most arguments before any "--".
func wantArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		n := len(args)
		if dash := cmd.ArgsLenAtDash(); dash >= least && dash > 0 {
			n = dash
		}
		if n < least || n > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
