package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"swarm/internal/forge"
	"swarm/internal/suggest"
)

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "swarm",
		Short: "Run coding threads in parallel git worktrees, and land only what passes",
		Example: `  swarm demo
  swarm run plan.go --verify "go test ./..."
  swarm do "Replace log.Printf with log/slog"`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if name := forge.TokenIn(strings.Join(os.Args, " ")); name != "" {
				return fmt.Errorf("an argument holds the value of %s, which would reach the log and the models. If your shell has filled it in, use single quotes", name)
			}
			return a.enter()
		},
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", "", "work as if started in `DIR`")
	root.Flags().Bool("version", false, "print the version")
	root.SetVersionTemplate("swarm {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(a.commands()...)
	root.AddCommand(recoverLoginsCommand())
	a.addCompletions(root)
	describeBuiltins(root)
	groupHelp(root)
	return root
}

// describeBuiltins gives cobra's own commands examples, and makes a mistyped argument to them an error.
func describeBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  swarm help run"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			load := map[string]string{
				"bash":       "  source <(swarm completion bash)",
				"zsh":        "  source <(swarm completion zsh)",
				"fish":       "  swarm completion fish | source",
				"powershell": "  swarm completion powershell | Out-String | Invoke-Expression",
			}
			for _, shell := range cmd.Commands() {
				shell.Example = load[shell.Name()]
			}
			cmd.Short, cmd.Example = "Print the completion script for a shell", load["bash"]+"\n"+load["fish"]
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // else Args is not consulted
		}
	}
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
		if n > most && strings.Contains(cmd.Use, `"`) {
			return fmt.Errorf("usage: %s. Put the words in quotes, as one argument", cmd.UseLine())
		}
		if n < least || n > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
