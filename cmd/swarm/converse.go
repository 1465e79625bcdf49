package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"swarm/internal/ui"
	"swarm/orchestrator"
)

const conversationHelp = "Ask for more, or type /review, /land, /resume or /quit."

func (a *app) terminal() ui.Terminal { return ui.Terminal{In: a.stdin, Out: a.stderr} }

// untilSignalled is for what has the terminal outside an attempt, and must give it back before the process ends.
func untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// request reads the user's next words. It returns "" if they have left.
func (a *app) request(ctx context.Context) (string, error) {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	for {
		line, err := a.terminal().Compose(ctx, "swarm>")
		switch {
		case errors.Is(err, io.EOF) || ctx.Err() != nil || line == "/quit" || line == "/exit":
			return "", nil
		case err != nil || line != "":
			return line, err
		}
	}
}

// firstRequest opens a conversation. It returns "" if the user has left.
func (a *app) firstRequest(ctx context.Context) (string, error) {
	e, err := a.engine(ctx)
	if err != nil {
		return "", err
	}
	if e.Repo == nil {
		return "", fmt.Errorf("swarm do needs a repository: %w. Run it in one, or name one with -C", e.NoRepo)
	}
	for {
		fmt.Fprintln(a.stderr, "What should change in this repository? Ctrl-D leaves.")
		if line, err := a.request(ctx); !isCommand(line) {
			return line, err
		}
	}
}

// isCommand tells /word from a request that starts with a path.
func isCommand(line string) bool {
	return strings.HasPrefix(line, "/") && !strings.ContainsAny(line[1:], "/ ")
}

// resumeWith opens another attempt at a run, whose planner is first told something unless that is "".
func resumeWith(id, message string, o orchestrator.Overrides) opener {
	return func(ctx context.Context, e *orchestrator.Engine) (*orchestrator.Session, error) {
		s, err := e.Resume(ctx, id, o)
		if err != nil || message == "" {
			return s, err
		}
		if err := s.Tell("", message); err != nil {
			return nil, errors.Join(err, s.Close())
		}
		return s, nil
	}
}

// converse is drive for what may be a conversation, in which each further request is one more attempt at the same run.
// So between requests nothing is held: the run can be reviewed, revised and landed like any other.
func (a *app) converse(ctx context.Context, o orchestrator.Overrides, open opener) error {
	last, err := a.attempt(ctx, open)
	if err != nil {
		return err
	}
	if !last.meta.Conversation || !a.terminal().Attended() {
		return last.code
	}
	id := last.meta.Run
	for last.finished() {
		fmt.Fprintf(a.stderr, "\n%s\n", conversationHelp)
		line, err := a.request(ctx)
		if line == "" {
			a.say("to go on with this conversation, run: swarm resume " + id)
			return cmp.Or[error](err, last.code)
		}
		again := orchestrator.Overrides{Cluster: o.Cluster} // the run keeps the rest
		next := last
		switch {
		case line == "/review":
			err = a.showReview(ctx, id, again)
		case line == "/land":
			err = a.drive(ctx, landing(id, again))
		case line == "/resume":
			next, err = a.attempt(ctx, resumeWith(id, "", again))
		case isCommand(line):
			err = fmt.Errorf("there is no command %s", line)
		default:
			next, err = a.attempt(ctx, resumeWith(id, line, again))
		}
		if err == nil {
			last = next
		} else if !errors.As(err, new(exitCode)) {
			a.say(err.Error())
		}
	}
	return last.code
}
