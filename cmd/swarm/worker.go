package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"swarm/internal/cluster"
	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/worktree"
)

func workerCommand(a *app) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "worker --cluster URL",
		Short: "Run threads for the runs on a cluster",
		Long: `A worker takes threads and verify runs from a NATS server, and runs them in the same sandbox as a local run.
It needs no clone. It uses its own model keys, and gives a thread only the grants that both it and the run have.
Ctrl-C hands its threads back, with what they have done.`,
		Example: `  nats-server -js --auth TOKEN
  swarm worker --cluster nats://TOKEN@host:4222 -j 8
  swarm run plan.go --cluster nats://TOKEN@host:4222`,
		Args: wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			address := a.clusterAddress()
			if address.URL == "" {
				return fmt.Errorf("a worker needs a server: give --cluster nats://TOKEN@host:4222, or set %s", clusterVariable)
			}
			settings, dirs, err := userSettings(config.Given(cmd.Flags()))
			if err != nil {
				return err
			}
			grants, err := policy.ParseGrants(settings.Allow)
			if err != nil {
				return err
			}
			if _, err := worktree.Version(cmd.Context()); err != nil {
				return err
			}
			conn, err := cluster.Connect(cmd.Context(), address)
			if err != nil {
				return err
			}
			defer conn.Close()
			if settings.NoSandbox {
				a.say("the sandbox is OFF for runs that also have --no-sandbox: their commands get all of your own access")
			}
			host, _ := os.Hostname() // the name is only shown
			ctx, interrupts := watchInterrupts(cmd.Context())
			defer interrupts.stop()
			return cluster.NewWorker(conn, cluster.WorkerOptions{
				Name: fmt.Sprintf("%.64s", cmp.Or(name, fmt.Sprint(host, "-", os.Getpid()))), Settings: settings, Grants: grants,
				Dir: filepath.Join(dirs.Cache, "workers"), BuildDir: dirs.Builds(), Say: a.say,
			}).Work(ctx)
		},
	}
	a.addClusterFlags(cmd)
	config.AddFlags(cmd.Flags(), "jobs", "allow", "model", "no-sandbox")
	cmd.Flags().StringVar(&name, "name", "", "the worker's `NAME` in a run's events (default: host and process ID)")
	return cmd
}
