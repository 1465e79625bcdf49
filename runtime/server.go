package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"swarm/protocol"
	"swarm/runtime/confine"
	"swarm/runtime/eval"
	"swarm/runtime/link"
	"swarm/runtime/machine"
	"swarm/runtime/syntax"
)

// farewell is how long code may go on running once the host has hung up.
const farewell = 3 * time.Second

// A server is the plan's side of the protocol.
type server struct {
	conn    *protocol.Conn
	calls   *protocol.Pending
	session *eval.Session
	limits  *limits
	execs   int

	hello   atomic.Pointer[protocol.Hello]
	context atomic.Pointer[string]
	running atomic.Pointer[machine.Run]
	// isProgram says whether the code in hand is a program or a cell.
	isProgram atomic.Bool
	// onHost counts the goroutines that are waiting for the host to read or to answer.
	onHost atomic.Int64
	// quiet is set if there has been no call or answer since the watchdog last looked.
	quiet atomic.Bool

	// mu puts a plan's output, its calls and the end of its run in one order.
	mu     sync.Mutex
	output output
	final  *string
}

func serveConfined(noSandbox bool) {
	limits, err := newLimits()
	if err != nil {
		die(&Death{Cause: Crash, Detail: fmt.Sprint("limiting the plan's memory: ", err)})
	}
	s := &server{conn: protocol.NewConn(io.TeeReader(os.Stdin, limits), os.Stdout), limits: limits}
	s.calls = protocol.NewPending(s.conn)
	s.session = eval.NewSession(stream{s, "stdout"}, stream{s, "stderr"})
	s.hello.Store(&protocol.Hello{})
	s.context.Store(new(""))
	link.Attach(s)

	_ = time.Local.String() // loads the local zone while a file can still be read
	if !noSandbox {
		if err := confine.Filter(); err != nil {
			die(&Death{Cause: Crash, Detail: fmt.Sprintf("%v; --no-sandbox runs plans without it", err)})
		}
	}
	go s.watch()
	s.send(&protocol.Ready{})
	s.serve()
}

// die ends the process, and tells its parent why.
func die(death *Death) {
	fmt.Fprintln(os.Stderr, lastWords+death.Error())
	os.Exit(1)
}

// send ignores failure: a host that cannot be written to has closed our input too.
func (s *server) send(m protocol.Message) {
	s.onHost.Add(1)
	defer s.onHost.Add(-1)
	_ = s.conn.Send(m)
}

// serve obeys the host's commands in order, while answers go straight to their calls.
func (s *server) serve() {
	previous := make(chan struct{})
	close(previous)
	var pending []chan struct{}
	for {
		m, err := s.conn.Receive()
		if _, shutdown := m.(*protocol.Shutdown); shutdown || err != nil {
			break
		}
		if answer, ok := m.(protocol.Response); ok {
			s.quiet.Store(false)
			s.calls.Deliver(answer)
			continue
		}
		turn, done := previous, make(chan struct{})
		previous, pending = done, append(pending, done)
		go func() {
			<-turn
			s.obey(m)
			close(done)
		}()
	}

	s.calls.Close()
	for _, done := range pending {
		if !endsSoon(done) {
			return
		}
	}
}

// endsSoon waits out the farewell in short steps, which stretch if the machine is busy.
func endsSoon(done <-chan struct{}) bool {
	for range farewell / watchPeriod {
		select {
		case <-done:
			return true
		case <-time.After(watchPeriod):
		}
	}
	return false
}

func (s *server) obey(m protocol.Message) {
	switch m := m.(type) {
	case *protocol.Hello:
		s.greet(m)
	case *protocol.SetContext:
		s.setContext(m.Value, false)
		s.send(&protocol.ContextSet{})
	case *protocol.ResetFinal:
		s.mu.Lock()
		s.final = nil
		s.mu.Unlock()
		s.send(&protocol.FinalReset{})
	case *protocol.Exec:
		s.exec(m)
	}
}

func (s *server) greet(hello *protocol.Hello) {
	s.hello.Store(hello)
	s.session.Seed(hello.Seed)
	if hello.ContextFD > 2 && s.has(protocol.FeatureContextFile) {
		content, mapped, err := confine.ReadInherited(hello.ContextFD)
		if err != nil {
			die(&Death{Cause: Crash, Detail: err.Error()})
		}
		s.setContext(content, mapped)
	}
}

func (s *server) has(feature protocol.Feature) bool {
	return slices.Contains(s.hello.Load().Features, feature)
}

func (s *server) setContext(content string, mapped bool) {
	s.context.Store(&content)
	s.limits.context.Store(int64(len(content)))
	if !mapped {
		s.limits.allowFor(len(content))
	}
}

func (s *server) exec(m *protocol.Exec) {
	s.execs++
	name := fmt.Sprint("cell", s.execs)
	if syntax.IsProgram(m.Code) {
		name = "plan.go"
	}
	s.limits.restartClock()
	unit, err := s.compile(cmp.Or(m.Name, name), m)
	if err != nil {
		s.report(protocol.Refused, err.Error())
		return
	}
	if m.Check {
		s.report("", "")
		return
	}

	s.isProgram.Store(unit.IsProgram)
	run := unit.Start(s.reportLate)
	s.running.Store(run)
	defer s.running.Store(nil)
	err = run.Wait()
	if unit.IsProgram {
		run.Stop()
	}
	s.limits.checkMemory()
	switch _, failed := errors.AsType[failure](err); {
	case err == nil:
		s.report("", "")
	case failed:
		s.report(protocol.Failed, err.Error())
	default:
		s.report(protocol.Panicked, s.session.Describe(err))
	}
}

// compile returns no unit for code that is only to be checked.
func (s *server) compile(name string, m *protocol.Exec) (*eval.Unit, error) {
	if m.Check {
		return nil, eval.Check(name, []byte(m.Code))
	}
	if m.Echo {
		return s.session.CompileEchoing(name, []byte(m.Code))
	}
	return s.session.Compile(name, []byte(m.Code))
}

// report sends exec_done.
func (s *server) report(failure protocol.Failure, message string) {
	done := &protocol.ExecDone{Failure: failure, Error: message, Variables: s.session.Variables()}
	s.mu.Lock()
	defer s.mu.Unlock()
	done.Stdout, done.Stderr = s.takeOutput()
	if failure != "" {
		done.Stderr += message + "\n"
	}
	done.HasFinal, done.FinalValue = s.final != nil, s.final
	s.send(done)
}

// reportLate prints the failure of a goroutine whose cell has already ended.
func (s *server) reportLate(err error) {
	message := fmt.Sprintf("a goroutine of an earlier cell failed: %s\n", s.session.Describe(err))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.print("stderr", message)
}
