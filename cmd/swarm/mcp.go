package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/mcp"
	"swarm/internal/redact"
	"swarm/internal/runlog"
	"swarm/internal/ui"
	"swarm/orchestrator"
	"swarm/protocol/event"
	"swarm/runtime"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve swarm's tools to Claude Code, Cursor, Codex or another MCP client",
		Long: `The server speaks the Model Context Protocol on stdin and stdout. Its flags are all that a client gets:
no tool can add a grant or raise a cap. --budget covers all of its runs together.`,
		Example: `  claude mcp add swarm -- swarm mcp --budget 5
  swarm mcp -C ~/src/shop --verify "go test ./..." --no-land`,
		Args: wantArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.serveMCP(cmd.Context(), config.Given(cmd.Flags()))
		},
	}
	addSettingFlags(cmd)
	return cmd
}

func (a *app) serveMCP(ctx context.Context, flags []string) error {
	p, err := a.here(ctx)
	if err != nil {
		return err
	}
	at, err := a.prepare(p, &event.Meta{Flags: flags})
	if err != nil {
		return err
	}
	for _, notice := range at.settings.Notices {
		a.say(notice)
	}
	// A run must neither read nor write the protocol's streams.
	nowhere, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer nowhere.Close() //nolint:errcheck // nothing is kept there
	host := &mcpHost{
		app:   &app{stdin: nowhere, stdout: nowhere, stderr: nowhere, started: a.started, quiet: true},
		place: p, flags: flags, settings: at.settings, budget: budget.New(budget.CapsFrom(at.settings), event.Usage{}),
	}
	ctx, interrupts := watchInterrupts(ctx)
	defer interrupts.stop()
	return mcp.Serve(ctx, &sdk.IOTransport{Reader: a.stdin, Writer: a.stdout}, mcp.Options{
		Host: host, Version: version(), API: runtime.API(), Redact: redact.New(os.Environ()).String,
	})
}

// mcpHost makes runs as the commands do, but with the server's flags and one budget.
type mcpHost struct {
	app      *app
	place    *place
	flags    []string
	settings config.Settings // as the server began
	budget   *budget.Budget
}

const mcpPlanName = "plan.go"

func (h *mcpHost) Check(ctx context.Context, source string) error {
	return runtime.Check(ctx, mcpPlanName, []byte(source))
}

func (h *mcpHost) Runs() ([]runlog.Run, error) { return h.place.store.List() }

func (h *mcpHost) Begin(ctx context.Context, r mcp.Request) (runlog.Run, mcp.Work, error) {
	if r.Plan != "" {
		if err := h.Check(ctx, r.Plan); err != nil {
			return runlog.Run{}, nil, err
		}
	}
	flags, err := h.flagsFor(r)
	if err != nil {
		return runlog.Run{}, nil, err
	}
	meta := &event.Meta{Mode: event.ModeRun, Task: r.Task, Args: r.Args, DryRun: r.DryRun, Flags: flags, Originator: "mcp"}
	if r.Task != "" {
		meta.Mode = event.ModeDo
	}
	at, input, err := h.begin(ctx, meta, r.Context)
	if err != nil {
		return runlog.Run{}, nil, err
	}
	return at.log.Run, h.work(at, func(ctx context.Context, run *orchestrator.Run) *event.Result {
		defer input.Close() //nolint:errcheck // only read, and nil without a context
		switch {
		case r.Direct != nil:
			return direct(ctx, at, run, r)
		case r.Task != "":
			return run.Loop(ctx, input, nil)
		}
		return run.Plan(ctx, &event.Plan{Name: mcpPlanName, Source: r.Plan}, input)
	}), nil
}

// flagsFor lets a request narrow the server's settings, and never widen them.
func (h *mcpHost) flagsFor(r mcp.Request) ([]string, error) {
	now, _, err := h.app.settings(h.place.root(), h.flags)
	if err != nil {
		return nil, err
	}
	// What an earlier run landed in swarm.toml does not replace the gate that the server began with.
	verify := cmp.Or(h.settings.Verify, now.Verify, r.Verify)
	if r.Verify != "" && r.Verify != verify {
		return nil, fmt.Errorf("the user's verify command is %q, and cannot be replaced. Leave verify out, or set Verify on a task", verify)
	}
	flags := append(slices.Clip(h.flags), "--verify="+verify)
	if r.NoLand {
		flags = append(flags, "--no-land=true")
	}
	return flags, nil
}

func (h *mcpHost) begin(ctx context.Context, meta *event.Meta, text string) (*attempt, *os.File, error) {
	if text == "" {
		return h.app.begin(ctx, meta, "")
	}
	file, err := os.CreateTemp("", "swarm-context")
	if err != nil {
		return nil, nil, err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // the run has its own copy
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, nil, err
	}
	return h.app.begin(ctx, meta, file.Name())
}

func direct(ctx context.Context, at *attempt, run *orchestrator.Run, r mcp.Request) *event.Result {
	path := filepath.Join(at.log.Dir, "threads.go")
	at.meta.Plan = path
	return run.Directed(ctx, func(ctx context.Context, calls *orchestrator.Calls) error {
		err := r.Direct(ctx, calls, path)
		if source, unsaved := os.ReadFile(path); unsaved == nil {
			at.log.Emit(&event.Plan{Name: filepath.Base(path), Source: string(source)})
		}
		return err
	})
}

func (h *mcpHost) Land(ctx context.Context, run runlog.Run) (mcp.Work, error) {
	if h.settings.NoLand {
		return nil, fmt.Errorf("the server was started with --no-land. The user can run: swarm land %s", run.ID)
	}
	at, err := h.app.reopen(ctx, []string{run.ID}, nil)
	if err != nil {
		return nil, err
	}
	work := h.work(at, func(ctx context.Context, run *orchestrator.Run) *event.Result { return run.Land(ctx) })
	return func(ctx context.Context, hooks mcp.Hooks) (*event.Result, error) {
		hooks.Watch(event.Event{Body: at.meta}) // a landing logs none
		return work(ctx, hooks)
	}, nil
}

func (h *mcpHost) work(at *attempt, do func(context.Context, *orchestrator.Run) *event.Result) mcp.Work {
	at.budget = h.budget
	return func(ctx context.Context, hooks mcp.Hooks) (result *event.Result, err error) {
		at.log.Watch(hooks.Watch)
		err = h.app.drive(ctx, at, func(ctx context.Context, run *orchestrator.Run, _ ui.View) *event.Result {
			hooks.Started(run.CancelThread)
			result = do(ctx, run)
			return result
		})
		if result != nil {
			return result, nil // err is only its exit status
		}
		return nil, err
	}
}
