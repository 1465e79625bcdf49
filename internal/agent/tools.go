package agent

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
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
	job      Job
	specs    []llm.Tool
	schemas  map[string]schema // by the tool's name
	roots    filetree.Roots
	excludes map[*os.Root]filetree.Excludes
	outputs  outputs
	limit    int // bytes of output
}

// A tool is the code behind one entry of tools.json.
type tool struct {
	run     func(*toolbox, context.Context, invocation) (string, error)
	changes bool
}

// toolNamed returns a tool with no run if there is none of that name.
func toolNamed(name string) tool {
	return map[string]tool{
		"read_file":       {run: (*toolbox).readFile},
		"list_directory":  {run: (*toolbox).listDirectory},
		"search_code":     {run: (*toolbox).searchCode},
		"get_git_info":    {run: (*toolbox).gitInfo},
		"write_file":      {run: (*toolbox).writeFile, changes: true},
		"edit_file":       {run: (*toolbox).editFile, changes: true},
		"apply_patch":     {run: (*toolbox).applyPatch, changes: true},
		"execute_command": {run: (*toolbox).executeCommand, changes: true},
		"give_up":         {run: (*toolbox).giveUp},
	}[name]
}

// An invocation is a call that has been parsed and allowed.
type invocation struct {
	arguments
	id      string
	file    location // has no root if Path is a saved output
	changes []fileChange
	grants  policy.Grants
}

// A result is what goes back to the model.
type result struct {
	output  string
	ok      bool
	changes bool // files may differ now
	gaveUp  error
}

// A fatal error is swarm's own, which the model could do nothing about.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func openToolbox(job Job, model llm.Model) (*toolbox, error) {
	t := &toolbox{job: job, schemas: map[string]schema{}, excludes: map[*os.Root]filetree.Excludes{}}
	t.limit = int(min(maxOutputBytes, model.Window/2)) // an eighth of a small window
	err := json.Unmarshal(toolSpecs, &t.specs)
	for i, spec := range t.specs {
		t.specs[i].Aliases = aliasesOf(spec.Name)
		var s schema
		err = errors.Join(err, json.Unmarshal(spec.Parameters, &s))
		t.schemas[spec.Name] = s
	}
	if err != nil {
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
	return slices.DeleteFunc(slices.Clone(t.specs), func(spec llm.Tool) bool { return t.withholds(spec.Name) })
}

// withholds reports whether a read-only job lacks a tool. Only the sandbox keeps a command from writing.
func (t *toolbox) withholds(name string) bool {
	return t.job.Place.ReadOnly && toolNamed(name).changes && (name != "execute_command" || t.job.NoSandbox)
}

// excludesOf says what git ignores in one of the agent's folders, beside the .gitignore files there.
func (t *toolbox) excludesOf(ctx context.Context, root *os.Root) (x filetree.Excludes, err error) {
	x, known := t.excludes[root]
	if !known {
		if x, err = t.job.Env.Excludes(ctx, root.Name()); err == nil {
			t.excludes[root] = x
		}
	}
	return x, err
}

// run takes a call that has been translated. It returns an error only if the agent cannot go on.
func (t *toolbox) run(ctx context.Context, call llm.ToolCall) (r result, err error) {
	in, err := t.admit(ctx, call)
	if tool := toolNamed(call.Name); err == nil {
		r.changes = tool.changes && !t.job.Place.ReadOnly
		r.output, err = tool.run(t, ctx, in)
	}
	switch {
	case err == nil:
		r.ok = true
	case errors.Is(err, ErrGaveUp):
		r.ok, r.gaveUp = true, err
	case ctx.Err() != nil:
		return r, ctx.Err()
	case errors.As(err, new(fatal)), errors.As(err, new(*policy.BlockedError)):
		return r, err
	default:
		r.output = "error: " + err.Error()
	}
	return r, nil
}

func (t *toolbox) giveUp(_ context.Context, in invocation) (string, error) {
	return gaveUpNote, fmt.Errorf("%w: %s", ErrGaveUp, in.Reason)
}

// admit parses a call and asks whether it may run.
func (t *toolbox) admit(ctx context.Context, call llm.ToolCall) (in invocation, err error) {
	tool := toolNamed(call.Name)
	if tool.run == nil {
		var names []string
		for _, spec := range t.offered() {
			names = append(names, spec.Name)
		}
		return in, fmt.Errorf("there is no tool %q. The tools are %s", call.Name, strings.Join(names, ", "))
	}
	in.id = call.ID
	in.arguments, err = t.parse(call)
	ask := policy.Call{Tool: call.Name, Command: in.Command, Write: tool.changes}
	switch {
	case t.withholds(call.Name):
		ask.Detail = in.Path
		return in, t.job.Gate.Refuse(ask, "this task is read-only")
	case err != nil, call.Name == "give_up", isOutput(in.Path) && (call.Name == "read_file" || call.Name == "search_code"):
	case call.Name == "apply_patch":
		in.changes, err = t.planPatch(ctx, in.Patch)
	case t.schemas[call.Name].Properties["path"] != nil:
		in.file, in.grants, err = t.admitPath(ctx, ask, in.Path)
	default:
		if in.Cwd, err = t.startDir(in.Cwd); err == nil {
			ask.Dir = in.Cwd
			in.grants, err = t.job.Gate.Check(ctx, ask)
		}
	}
	return in, err
}

// admitPath finds the file that a call names, and asks whether the call may have it.
func (t *toolbox) admitPath(ctx context.Context, ask policy.Call, path string) (location, policy.Grants, error) {
	file, err := t.locate(path)
	if errors.As(err, new(offLimits)) {
		ask.Paths = []string{path}
		return file, nil, t.job.Gate.Refuse(ask, err.Error())
	} else if err != nil {
		return file, nil, err
	}
	ask.Paths = []string{t.policyPath(file)}
	grants, err := t.job.Gate.Check(ctx, ask)
	return file, grants, err
}
