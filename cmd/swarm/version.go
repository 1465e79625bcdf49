package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release build.
var release string

// version names the release, if there is one, and the commit.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return cmp.Or(release, "(devel)")
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" && release != "" {
			return fmt.Sprintf("%s+%.12s", release, setting.Value)
		}
	}
	return cmp.Or(release, info.Main.Version, "(devel)") // Go's own version ends in the commit
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  swarm version",
		Args:    wantArgs(0, 0),
		Run:     func(*cobra.Command, []string) { fmt.Fprintln(a.stdout, "swarm", version()) },
	}
}
