package agent

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"swarm/internal/filetree"
	"swarm/internal/llm"
	"swarm/internal/policy"
)

//go:embed tools.json
var toolSpecs []byte

const (
	maxOutputBytes = 30_000   // of one tool call
	maxFileBytes   = 64 << 20 // of a file that is read whole
)

// A toolbox runs one agent's tool calls.
type toolbox struct {
	job   Job
	specs []llm.Tool
	roots filetree.Roots
	limit int // bytes of output
}

// A tool is the code behind one entry of tools.json.
type tool struct {
	run     func(*toolbox, context.Context, invocation) (string, error)
	hasPath bool
	changes bool
}

// toolNamed returns a tool with no run if there is none of that name.
func toolNamed(name string) tool {
	return map[string]tool{
		"read_file":       {run: (*toolbox).readFile, hasPath: true},
		"list_directory":  {run: (*toolbox).listDirectory, hasPath: true},
		"search_code":     {run: (*toolbox).searchCode, hasPath: true},
		"get_git_info":    {run: (*toolbox).gitInfo},
		"write_file":      {run: (*toolbox).writeFile, hasPath: true, changes: true},
		"edit_file":       {run: (*toolbox).editFile, hasPath: true, changes: true},
		"execute_command": {run: (*toolbox).executeCommand, changes: true},
	}[name]
}

// An invocation is a call that has been parsed and allowed.
type invocation struct {
	arguments
	id     string
	file   location
	grants policy.Grants
}

// A result is what goes back to the model.
type result struct {
	output  string
	ok      bool
	changes bool // files may differ now
}

// A fatal error is swarm's own, which the model could do nothing about.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func openToolbox(job Job, model llm.Model) (*toolbox, error) {
	t := &toolbox{job: job, limit: int(min(maxOutputBytes, model.Window/2))} // an eighth of a small window
	if err := json.Unmarshal(toolSpecs, &t.specs); err != nil {
		return nil, fmt.Errorf("reading tools.json: %w", err)
	}
	dir, err := resolve(job.Place.Dir, 0) // a pool's path may hold a link; an extra folder's does not
	if err == nil {
		t.roots, err = filetree.OpenRoots(append([]string{dir}, job.Place.ExtraDirs...))
	}
	if err != nil {
		return nil, fmt.Errorf("opening the agent's folder: %w", err)
	}
	return t, nil
}

func (t *toolbox) offered() []llm.Tool {
	return slices.DeleteFunc(slices.Clone(t.specs), func(spec llm.Tool) bool {
		return t.job.Place.ReadOnly && toolNamed(spec.Name).changes
	})
}

// run returns an error only if the agent cannot go on.
func (t *toolbox) run(ctx context.Context, call llm.ToolCall) (r result, err error) {
	tool, in, err := t.admit(ctx, call)
	if err == nil {
		r.changes = tool.changes
		r.output, err = tool.run(t, ctx, in)
	}
	switch {
	case err == nil:
		r.ok = true
	case ctx.Err() != nil:
		return r, ctx.Err()
	case errors.As(err, new(fatal)), errors.As(err, new(*policy.BlockedError)):
		return r, err
	default:
		r.output = "error: " + err.Error()
	}
	return r, nil
}

// parse takes a call of a known tool.
func (t *toolbox) parse(call llm.ToolCall) (arguments, error) {
	return parseArguments(t.specs[slices.IndexFunc(t.specs, func(s llm.Tool) bool { return s.Name == call.Name })], call.Arguments)
}

// admit parses a call and asks whether it may run.
func (t *toolbox) admit(ctx context.Context, call llm.ToolCall) (tool tool, in invocation, err error) {
	tool, in.id = toolNamed(call.Name), call.ID
	known := tool.run != nil
	if known {
		in.arguments, err = t.parse(call)
	}
	ask := policy.Call{Tool: call.Name, Command: in.Command, Dir: t.job.Place.Cwd, Write: tool.changes}
	if in.Path != "" {
		ask.Paths = []string{in.Path}
	}
	if t.job.Place.ReadOnly && (tool.changes || !known) {
		return tool, in, t.job.Gate.Refuse(ask, "this task is read-only")
	}
	if err != nil {
		return tool, in, err
	}
	if !known {
		ask.Detail = call.Arguments
	} else if tool.hasPath {
		if in.file, err = t.locate(in.Path); errors.As(err, new(offLimits)) {
			return tool, in, t.job.Gate.Refuse(ask, err.Error())
		} else if err != nil {
			return tool, in, err
		}
		ask.Paths = []string{in.file.name}
		if in.file.root != t.roots[0] {
			ask.Paths = []string{in.file.path()}
		}
	}
	if in.grants, err = t.job.Gate.Check(ctx, ask); err != nil || known {
		return tool, in, err
	}
	var names []string
	for _, spec := range t.offered() {
		names = append(names, spec.Name)
	}
	return tool, in, fmt.Errorf("there is no tool %q. The tools are %s", call.Name, strings.Join(names, ", "))
}
