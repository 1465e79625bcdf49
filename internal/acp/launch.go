package acp

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/agent"
	"swarm/internal/login"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
)

// launch is how an agent is started for one job.
type launch struct {
	command     sandbox.Command
	cwd, tmp    string // as the agent sees them
	model, mode string
	notes       string   // for its first message
	named       []string // what the user's config lets it read or write
	// logins are the user's files that it may change. lendLogin shows them.
	logins []login.File
}

func (p *Program) launchFor(job agent.Job) (*launch, error) {
	l := &launch{command: job.Place, model: job.Model, mode: p.mode, named: slices.Concat(p.user.Read, p.user.State)}
	l.cwd, l.tmp = p.agents.Sandbox.WorkDir(job.Place.Dir), p.agents.Sandbox.TempDir(job.Place)
	l.command.Grants = job.Gate.Grants().With(policy.Network)
	l.command.Programs = []string{p.Path}
	l.command.Argv = []string{p.Path}
	for _, arg := range p.argv[1:] {
		arg = expandHome(arg)
		l.command.Argv = append(l.command.Argv, arg)
		if info, err := os.Stat(arg); err == nil && filepath.IsAbs(arg) && info.Mode().IsRegular() { // a script, say
			l.command.Programs = append(l.command.Programs, arg)
			l.command.Shares = append(l.command.Shares, sandbox.Share{Path: arg})
		}
	}
	for _, name := range p.variables {
		l.pass(name)
	}
	if !p.plain && !p.failsPlainly {
		l.set("CODEX_ACP_PROMPT_SUGGESTIONS", "false") // failureExtension would switch on these paid calls too
	}
	if p.prepare != nil {
		if err := p.prepare(l); err != nil {
			return nil, err
		}
	}
	for _, entry := range p.user.Env {
		if name, value, assigns := strings.Cut(entry, "="); assigns {
			l.command.Env = append([]string{name + "=" + value}, l.command.Env...) // first, so that a preset's settings override it
		} else {
			l.pass(name)
		}
	}
	// Sorted, a folder comes before the files in it.
	for i, path := range slices.Concat(p.user.Read, slices.Sorted(slices.Values(p.user.State))) {
		full := filepath.Clean(expandHome(path))
		switch info, err := os.Stat(full); {
		case !filepath.IsAbs(full):
			return nil, fmt.Errorf("[agents.%s] in your config file: %q must start with / or ~/", p.Name, path)
		case err != nil:
		case i < len(p.user.Read):
			l.command.Shares = append(l.command.Shares, sandbox.Share{Path: full})
		default:
			l.state(full, info)
		}
	}
	return l, nil
}

// pass hands the agent one of the user's variables, or with a final * all that start so.
func (l *launch) pass(name string) { l.passFrom(os.Environ(), name) }

// passFrom is pass for any list of NAME=value. What was passed earlier prevails.
func (l *launch) passFrom(pairs []string, name string) {
	prefix, many := strings.CutSuffix(name, "*")
	if !many {
		prefix += "="
	}
	for _, pair := range pairs {
		if strings.HasPrefix(pair, prefix) {
			l.command.Env = append([]string{pair}, l.command.Env...)
		}
	}
}

func (l *launch) set(name, value string) { l.command.Env = append(l.command.Env, name+"="+value) }

func (l *launch) setJSON(name string, value object) {
	text, _ := json.Marshal(value) // it holds only what JSON can
	l.set(name, string(text))
}

// settings shows the user's settings for the agent, read-only, so that no
// command can change what the agent does the next time that the user runs it.
func (l *launch) settings(dir, inHome string, names ...string) {
	for _, name := range names {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			l.command.Shares = append(l.command.Shares, sandbox.Share{Path: filepath.Join(dir, name), InHome: filepath.Join(inHome, name)})
			l.passNamedIn(string(text))
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
