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

	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/protocol/event"
)

// The SDK disconnects on a line over maxLine, or when twice queuedUpdates are waiting.
const (
	maxLine       = 10<<20 - 1
	queuedUpdates = 512
)

// connection is one running ACP agent.
type connection struct {
	*session
	rpc *sdk.Connection
	id  sdk.SessionId

	kill    context.CancelFunc
	exit    atomic.Pointer[string] // how it exited, once it has
	stderr  text.Buffer
	workers sync.WaitGroup
	// queue holds a token for each update that has been read and not handled.
	queue chan struct{}

	transcript *transcript
	asks       *asks
}

// connect starts the agent and opens a session in a mode that asks.
func (s *session) connect() (*connection, error) {
	stdin, toAgent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	fromAgent, stdout := io.Pipe()
	messages, toSDK := io.Pipe()

	ctx, kill := context.WithCancel(s.ctx)
	c := &connection{session: s, kill: kill, queue: make(chan struct{}, queuedUpdates), transcript: newTranscript(s)}
	c.asks = &asks{session: s, transcript: c.transcript, toAgent: toAgent, alive: ctx, pending: map[string]bool{}}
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
		for range queuedUpdates { // its last message and cost are handled before it counts as gone
			c.queue <- struct{}{}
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
	Error   *sdk.RequestError `json:"error"`
}

// relay passes on the agent's messages, no faster than its updates are handled.
// Any other line, such as a banner, is kept for error messages.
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
		case message.ID == nil && message.Method == sdk.ClientMethodSessionUpdate:
			c.queue <- struct{}{}
		case message.ID == nil && message.Method != "$/cancel_request":
			continue
		case message.Method == sdk.ClientMethodSessionRequestPermission:
			c.asks.arrived(message.ID)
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
		c.transcript.update(params)
		select {
		case <-c.queue:
		default: // it came as a request
		}
		return struct{}{}, nil
	case sdk.ClientMethodSessionRequestPermission:
		return c.asks.answer(ctx, params)
	}
	return nil, sdk.NewMethodNotFound(method)
}

// turn sends one prompt, and returns the agent's last message and what it was refused.
func (c *connection) turn(text string) (string, []*policy.RefusedError, error) {
	c.prompted = true
	c.asks.beginTurn()
	response, err := sdk.SendRequest[sdk.PromptResponse](c.rpc, c.ctx, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: c.id, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}})
	refusals := c.asks.finishTurn()
	answer, acted := c.transcript.endTurn()
	if usage := response.Usage; usage != nil {
		c.ledger.add(event.Usage{InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens})
	}
	c.ledger.renew() // a turn that ends over the budget is stopped like any other
	switch {
	case err != nil:
		err = &turnError{text: fmt.Sprintf("%s failed: %s", c.Name, c.explain(err)), died: true}
	case response.StopReason != sdk.StopReasonEndTurn:
		err = &turnError{text: fmt.Sprintf("%s stopped early (%s)", c.Name, response.StopReason)}
	case c.reportsUsage && response.Usage == nil && !acted:
		err = &turnError{text: fmt.Sprintf("%s got no answer from its model: %s", c.Name, answer), died: true}
	}
	return answer, refusals, err
}

// explain says why a request failed, in the agent's own words.
func (c *connection) explain(err error) string {
	failure, answered := errors.AsType[*sdk.RequestError](err)
	switch {
	case c.hasExited() && (!answered || failure.Code == sdk.NewInternalError(nil).Code):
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

func (c *connection) hasExited() bool { return c.exit.Load() != nil }

// close ends the agent and all its processes.
func (c *connection) close() {
	c.kill()
	c.workers.Wait()
	c.asks.finishTurn()
}
