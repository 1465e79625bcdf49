package cluster

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"swarm/internal/cluster/clustertest"
	"swarm/internal/gittest"
	"swarm/protocol"
	"swarm/protocol/event"
)

// runOn returns a run on a server, with a worker, and a function that has that run one command.
func runOn(t *testing.T, s *clustertest.Server) (r *testRun, work func(file string)) {
	r = &testRun{t: t, server: s, dir: gittest.New(t, gittest.Files{"README": "hello\n"}), log: &memoryLog{}}
	r.attempt()
	life, stop := context.WithCancel(context.Background())
	var working sync.WaitGroup
	w := r.newWorker()
	working.Go(func() { _ = w.Work(life) }) // a failure shows as a job that is not done
	t.Cleanup(func() { stop(); working.Wait() })
	return r, func(file string) {
		t.Helper()
		out, err := r.start(t.Context(), protocol.Task{Command: "echo new > " + file})()
		if err != nil || out.Status != event.ThreadDone || r.dir.Git("show", out.Commit+":"+file) != "new" {
			t.Fatalf("%+v, %v", out, err)
		}
	}
}

func TestAnAccountThatRequiresSizes(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	must(t, s.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {
		MaxBytesRequired: true, MaxStore: 200 << 20, StoreMaxStreamBytes: 20 << 20, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1,
	}}))
	_, work := runOn(t, s)
	work("a")
	if info, err := s.Jsz(nil); err != nil || info.ReservedStore != 25<<20 {
		t.Errorf("the queue and the store reserve %d bytes (%v)", info.ReservedStore, err)
	}
}

func TestAClusterOfServersOutlivesOne(t *testing.T) {
	t.Parallel()
	var servers []*clustertest.Server
	var routes []*url.URL
	for i := range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		s := clustertest.New(t.TempDir())
		s.Options.ServerName = fmt.Sprint("s", i)
		s.Options.Cluster = server.ClusterOpts{Name: "three", Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}
		servers, routes = append(servers, s), append(routes, &url.URL{Scheme: "nats", Host: listener.Addr().String()})
		must(t, listener.Close())
	}
	for _, s := range servers {
		s.Options.Routes = routes
		must(t, s.Start())
		t.Cleanup(s.Stop)
	}
	for !slices.ContainsFunc(servers, func(s *clustertest.Server) bool { return len(s.JetStreamClusterPeers()) == 3 }) {
		must(t, sleep(t.Context(), retryDelay))
	}
	r, work := runOn(t, servers[0])
	work("a")
	queue, err := r.conn.js.Stream(t.Context(), queueStream)
	must(t, err)
	leader := queue.CachedInfo().Cluster.Leader
	servers[slices.IndexFunc(servers, func(s *clustertest.Server) bool { return s.Name() == leader })].Stop()
	work("b")
}
