package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"swarm/internal/cluster"
	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/protocol/event"
)

const (
	clusterVariable = "SWARM_CLUSTER"
	noCluster       = "none"
)

// clusterFlags are kept apart from the settings, which a run logs: a URL may hold a token.
type clusterFlags struct {
	cluster.Address
	// taken is set if the command that is running has these flags.
	taken bool
}

func (a *app) addClusterFlags(cmd *cobra.Command) {
	f, c := cmd.Flags(), &a.cluster
	f.StringVar(&c.URL, "cluster", "", "the NATS server where runs and workers meet, as a `URL` like nats://TOKEN@host:4222 (or "+clusterVariable+")")
	f.StringVar(&c.Creds, "cluster-creds", "", "a NATS credentials `FILE` (or "+clusterVariable+"_CREDS)")
	f.StringVar(&c.CA, "cluster-ca", "", "a `FILE` with the authority that signed the server's certificate (or "+clusterVariable+"_CA)")
	f.StringVar(&c.Cert, "cluster-cert", "", "a client certificate `FILE` (or "+clusterVariable+"_CERT)")
	f.StringVar(&c.Key, "cluster-key", "", "that certificate's key `FILE` (or "+clusterVariable+"_KEY)")
	cmd.PreRun = func(*cobra.Command, []string) { c.taken = true }
}

// clusterAddress has no URL if threads are to run here.
func (a *app) clusterAddress() cluster.Address {
	c := a.cluster
	url := strings.TrimSpace(cmp.Or(c.URL, os.Getenv(clusterVariable)))
	if !c.taken || url == noCluster {
		return cluster.Address{}
	}
	file := func(flag, suffix string) string {
		if path := cmp.Or(flag, os.Getenv(clusterVariable+suffix)); path != "" {
			return a.input(path)
		}
		return ""
	}
	return cluster.Address{URL: url, Creds: file(c.Creds, "_CREDS"), CA: file(c.CA, "_CA"), Cert: file(c.Cert, "_CERT"), Key: file(c.Key, "_KEY")}
}

// joinCluster returns the runner that hands an attempt's threads to workers, or nil if they run here.
func (a *app) joinCluster(ctx context.Context, at *attempt, grants *policy.RunGrants) (*cluster.Runner, error) {
	address := a.clusterAddress()
	if address.URL == "" || at.meta.DryRun {
		return nil, a.leaveCluster(at)
	}
	conn, err := cluster.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	// The default is meant for one machine. Each worker has a -j of its own.
	chosen := slices.ContainsFunc(at.meta.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--jobs=") })
	if s := &at.settings; !chosen && s.Jobs == config.Defaults().Jobs {
		s.Jobs = max(s.Jobs, s.MaxThreads)
	}
	return cluster.NewRunner(conn, cluster.Options{
		Meta: at.meta, Earlier: at.earlier, Repo: at.repo, Settings: at.settings, Grants: grants, Events: at.log,
		AuditLog: filepath.Join(at.log.Dir, policy.AuditFile), ScratchDir: filepath.Join(at.log.Dir, "scratch"),
	}), nil
}

// leaveCluster gives up what a killed attempt left with the workers. If that
// may have been paid for, the user has to ask for it.
func (a *app) leaveCluster(at *attempt) error {
	left := cluster.UnderWay(at.earlier)
	if len(left) == 0 || !a.cluster.taken {
		return nil
	}
	if a.cluster.URL != noCluster && slices.ContainsFunc(left, func(l *cluster.Leftover) bool { return l.Agent != "" }) {
		return fmt.Errorf("run %[1]s left threads with a cluster's workers, which may have finished them.\n"+
			"To collect their work, run: swarm resume %[1]s --cluster URL\n"+
			"To go on here from their last logged steps, run: swarm resume %[1]s --cluster %s", at.log.ID, noCluster)
	}
	for _, l := range left {
		for _, body := range l.WriteOff() {
			at.log.Thread(l.Thread).Emit(body)
			at.earlier = append(at.earlier, event.Event{Time: time.Now(), Thread: l.Thread, Body: body})
		}
	}
	at.settings.Notices = append(at.settings.Notices, "no cluster is given, so what the run had left with workers runs here")
	return nil
}
