package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"swarm/internal/text"
)

// maxLine is the longest line that the SDK takes.
const maxLine = 10<<20 - 1

// connection is one running ACP agent.
type connection struct {
	*session
	rpc *sdk.Connection
	id  sdk.SessionId

	alive     context.Context // ends when the process is killed
	kill      context.CancelFunc
	exit      atomic.Pointer[string] // how it exited, once it has
	stderr    text.Buffer
	workers   sync.WaitGroup
	sentError atomic.Bool          // its latest answer was an error
	current   atomic.Pointer[turn] // nil between turns
	kept      atomic.Pointer[keptMode]
	replies   map[string]string // the ID of the latest reply to Claude and to each of its subagents

	transcript *transcript
	asks       *asks
}

// connect starts the agent and opens a session in a mode that asks.
func (s *session) connect() (*connection, error) {
	if err := s.login.Begin(s.ctx); err != nil {
		return nil, err
	}
	stdin, toAgent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	fromAgent, stdout := io.Pipe()
	messages, toSDK := io.Pipe()

	ctx, kill := context.WithCancel(context.WithoutCancel(s.ctx)) // a stopped agent is first asked to end its turn
	c := &connection{session: s, alive: ctx, kill: kill, replies: map[string]string{}, transcript: newTranscript(s)}
	c.asks = &asks{connection: c, toAgent: toAgent, pending: map[string]bool{}}
	c.stderr.Tail = stderrKept
	command := s.launch.command
	command.Stdin, command.Stdout, command.Stderr = stdin, stdout, &c.stderr
	process, err := s.agents.Sandbox.Start(ctx, command)
	if err != nil {
		kill()
		return nil, errors.Join(err, stdin.Close(), toAgent.Close())
	}
	c.rpc = sdk.NewConnection(c.handle, c.asks, messages)
	c.rpc.SetLogger(slog.New(slog.DiscardHandler))
	c.workers.Go(func() {
		code, err := process.Wait()
		exit := fmt.Sprintf("it exited with status %d", code)
		if err != nil {
			exit = err.Error()
		}
		c.exit.Store(&exit)
		_ = errors.Join(stdin.Close(), toAgent.Close(), stdout.Close())
	})
	c.workers.Go(func() {
		err := c.relay(fromAgent, toSDK)
		if errors.Is(err, bufio.ErrTooLong) {
			s.stop(fmt.Errorf("%s sent a message of over 10 MB, and was stopped", s.Name))
		}
		_ = errors.Join(fromAgent.Close(), toSDK.Close())
	})
	if err := c.handshake(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// envelope is the outside of a JSON-RPC message. What decodes as one, the SDK takes too.
type envelope struct {
	JSONRPC string            `json:"jsonrpc"`
	ID      *json.RawMessage  `json:"id"`
	Method  string            `json:"method"`
	Params  json.RawMessage   `json:"params"`
	Error   *sdk.RequestError `json:"error"`
}

// relay handles the agent's notifications itself, so that each counts before any later ask or
// answer, and passes on its other messages. Any other line, such as a banner, is kept for error messages.
func (c *connection) relay(from io.Reader, to io.Writer) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		line := slices.Concat(lines.Bytes(), []byte{'\n'})
		var message envelope
		switch err := json.Unmarshal(line, &message); {
		case err != nil:
			_, _ = c.stderr.Write(line)
			continue
		case message.ID == nil && message.Method != "$/cancel_request":
			c.notified(message.Method, message.Params)
			continue
		case message.Method == sdk.ClientMethodSessionRequestPermission:
			c.asks.arrived(message.ID)
		case message.Method == "":
			c.sentError.Store(message.Error != nil)
		}
		if _, err := to.Write(line); err != nil {
			return err
		}
	}
	return lines.Err()
}

// handle answers the agent. It offers no files and no terminal: the agent has its own, in the sandbox.
func (c *connection) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	switch method {
	case sdk.ClientMethodSessionUpdate:
		c.notified(method, params) // it came as a request
		return struct{}{}, nil
	case sdk.ClientMethodSessionRequestPermission:
		return c.asks.answer(ctx, params)
	}
	return nil, sdk.NewMethodNotFound(method)
}

// explain says why a request failed, in the agent's own words.
func (c *connection) explain(err error) string {
	failure, answered := errors.AsType[*sdk.RequestError](err)
	switch {
	case c.endedBy(err):
		return *c.exit.Load() + stderrSuffix(&c.stderr)
	case !answered:
		return err.Error()
	case failure.Code == sdk.NewAuthRequired(nil).Code:
		return fmt.Sprintf("%s. Sign in to %s by running it yourself, or set its API key", failure.Message, c.Name)
	case len(failure.Data) > 0:
		return fmt.Sprintf("%s %.2000s", failure.Message, failure.Data)
	}
	return failure.Message
}

// endedBy reports whether a request failed because the process ended, and not with an answer of the agent's.
func (c *connection) endedBy(err error) bool {
	failure, answered := errors.AsType[*sdk.RequestError](err)
	return c.hasExited() && (!answered || failure.Code == sdk.NewInternalError(nil).Code && !c.sentError.Load())
}

func (c *connection) hasExited() bool { return c.exit.Load() != nil }

// close ends the agent and all its processes.
func (c *connection) close() {
	if !c.hasExited() {
		c.login.Linger()
	}
	c.kill()
	c.workers.Wait()
	c.asks.finishTurn()
}
