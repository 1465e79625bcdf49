package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"swarm/internal/cluster"
)

const (
	clusterVariable = "SWARM_CLUSTER"
	noCluster       = "none"
)

// addClusterFlags adds flags that are no settings, since a run logs those, and a URL may hold a token.
func (a *app) addClusterFlags(cmd *cobra.Command) {
	f, c := cmd.Flags(), &a.cluster
	f.StringVar(&c.URL, "cluster", "", "the NATS server where runs and workers meet, as a `URL` like nats://TOKEN@host:4222 (or "+clusterVariable+")")
	f.StringVar(&c.Creds, "cluster-creds", "", "a NATS credentials `FILE` (or "+clusterVariable+"_CREDS)")
	f.StringVar(&c.CA, "cluster-ca", "", "a `FILE` with the authority that signed the server's certificate (or "+clusterVariable+"_CA)")
	f.StringVar(&c.Cert, "cluster-cert", "", "a client certificate `FILE` (or "+clusterVariable+"_CERT)")
	f.StringVar(&c.Key, "cluster-key", "", "that certificate's key `FILE` (or "+clusterVariable+"_KEY)")
}

// clusterAddress has no URL if threads are to run here.
func (a *app) clusterAddress() cluster.Address {
	c := a.cluster
	url := strings.TrimSpace(cmp.Or(c.URL, os.Getenv(clusterVariable)))
	if url == noCluster {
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
