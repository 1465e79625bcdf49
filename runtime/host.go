package runtime

import (
	"fmt"

	"swarm/protocol"
)

// The methods here make a server the link.Host of package swarm.

// failure is the error of a run that called swarm.Fail.
type failure string

func (f failure) Error() string { return string(f) }

func (s *server) Context() string { return *s.context.Load() }

func (s *server) Args() []string { return s.hello.Load().Args }

func (s *server) Start(request protocol.Request, needs ...protocol.Feature) func() (protocol.Response, error) {
	answer, err := s.startCall(request, needs)
	return func() (protocol.Response, error) {
		if err != nil {
			return nil, err
		}
		s.onHost.Add(1)
		defer s.onHost.Add(-1)
		if response, ok := <-answer; ok {
			return response, nil
		}
		return nil, protocol.ErrClosed
	}
}

func (s *server) startCall(request protocol.Request, needs []protocol.Feature) (<-chan protocol.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.Machine.Caller()
	for _, feature := range needs {
		if !s.has(feature) {
			return nil, fmt.Errorf("this host does not support the %q feature, which this %s needs", feature, request.Type())
		}
	}
	if thread, ok := request.(*protocol.ThreadRequest); ok && !s.has(protocol.FeatureBatch) {
		thread.More = false
	}
	s.flush()
	s.quiet.Store(false)
	s.onHost.Add(1)
	defer s.onHost.Add(-1)
	return s.calls.Start(request)
}

func (s *server) Final(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.Machine.Caller()
	if s.final != nil {
		s.print("stderr", "warning: swarm.Final was called again; the new value replaces the old\n")
	}
	s.final = &value
}

func (s *server) Fail(err error) { s.session.Machine.Exit(failure(fmt.Sprint(err))) }
