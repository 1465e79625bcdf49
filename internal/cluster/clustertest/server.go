// Package clustertest runs a real NATS server on loopback, for tests and
// benchmarks. The swarm program does not link it.
package clustertest

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Token is what a server asks of its clients.
const Token = "s3cr3t-t0ken"

// Server is `nats-server -js --auth Token`.
type Server struct {
	*server.Server
	// Options are those of the next Start.
	Options server.Options
}

// New returns a server that keeps its data in dir, and has not started.
func New(dir string) *Server {
	return &Server{Options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: Token, JetStream: true, StoreDir: dir,
		NoLog: true, NoSigs: true, AuthTimeout: 60, TLSTimeout: 60,
	}}
}

// Start starts the server, on the same port as before if it has run before.
func (s *Server) Start() (err error) {
	if s.Server, err = server.NewServer(s.Options.Clone()); err != nil {
		return err
	}
	s.Server.Start()
	if !s.ReadyForConnections(time.Minute) {
		return errors.New("the NATS server did not start")
	}
	s.Options.Port = s.Addr().(*net.TCPAddr).Port
	return nil
}

// Stop returns once the server is down.
func (s *Server) Stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

// URL is the value for --cluster.
func (s *Server) URL() string { return fmt.Sprintf("nats://%s@127.0.0.1:%d", Token, s.Options.Port) }

// Holds returns how many streams the server has, and how many messages in all.
func (s *Server) Holds() (streams int, messages uint64, err error) {
	info, err := s.Jsz(nil)
	if err != nil {
		return 0, 0, err
	}
	return info.Streams, info.Messages, nil
}

// Orders returns how many messages are in work queues, taken or not.
func (s *Server) Orders() (n uint64) {
	info, err := s.Jsz(&server.JSzOptions{Accounts: true, Streams: true, Config: true})
	if err != nil {
		return 0
	}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			if stream.Config.Retention == server.WorkQueuePolicy {
				n += stream.State.Msgs
			}
		}
	}
	return n
}
