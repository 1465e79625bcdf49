package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Call is one thing that an agent wants to do.
type Call struct {
	Tool    string
	Command string   // for the shell, if the tool runs one
	Dir     string   // where the command starts, if not at the root
	Paths   []string // the files that the tool names
	Write   bool     // whether it changes them
	// Detail is whatever else a reviewer should see, such as an unknown tool's arguments.
	Detail string
	// Unknown says that Tool is another program's name, even if it is also one of swarm's.
	Unknown bool
	// Needs are grants that the caller knows the call to need.
	Needs Grants
}

// String is the call as the user and the log see it.
func (c Call) String() string {
	if c.Command != "" {
		return c.Command
	}
	return strings.TrimSpace(c.Tool + " " + cmp.Or(strings.Join(c.Paths, " "), c.Detail))
}

// knownTools are the built-in agent's. Outside agents' tools are mapped to them.
var knownTools = []string{"read_file", "list_directory", "search_code", "get_git_info", "write_file", "edit_file", "execute_command"}

// need is a grant and what it is needed for.
type need struct {
	grant  Grant
	reason string
}

// verdict is what the rules say about a call. The zero verdict lets it run.
type verdict struct {
	blocked string // why no grant can allow it
	opaque  string // why the rules cannot tell what it does
	needs   []need
	// doubts are what keeps a call from being plainly safe where the sandbox
	// is wider than usual, as it is for an outside agent.
	doubts []need
}

func (v *verdict) block(format string, args ...any) {
	v.blocked = cmp.Or(v.blocked, shown(format, args...))
}

func (v *verdict) cannotTell(format string, args ...any) {
	v.opaque = cmp.Or(v.opaque, shown(format, args...))
}

func (v *verdict) need(grant Grant, format string, args ...any) {
	v.needs = addNeed(v.needs, need{grant, shown(format, args...)})
}

func (v *verdict) doubt(tool, format string, args ...any) {
	v.doubts = addNeed(v.doubts, need{Tool(tool), shown(format, args...)})
}

func addNeed(needs []need, n need) []need {
	if slices.ContainsFunc(needs, func(other need) bool { return other.grant == n.grant }) {
		return needs
	}
	return append(needs, n)
}

// shown formats a reason without the marks that stand for unknown text.
func shown(format string, args ...any) string {
	return strings.NewReplacer(unknown, "...", downloaded, "", home, "~").Replace(fmt.Sprintf(format, args...))
}

// judge applies the rules to a call.
func (s Scope) judge(call Call, outside bool) verdict {
	var v verdict
	if call.Command != "" {
		v = s.judgeCommand(call.Command, call.Dir)
	}
	known := slices.Contains(knownTools, call.Tool) || call.Tool == "" && call.Command != "" || len(call.Needs) > 0
	if call.Unknown || !known {
		v.need(Tool(cmp.Or(call.Tool, "unnamed")), "swarm does not know what the tool %q does", call.Tool)
	}
	for _, grant := range call.Needs {
		v.need(grant, "the tool %s needs it", call.Tool)
	}
	for _, path := range call.Paths {
		p := s.locate(path)
		// An outside agent's own tools run in the sandbox, so someone may yet allow them this.
		reject := v.block
		if outside {
			reject = func(format string, args ...any) { v.doubt(call.Tool, format, args...) }
		}
		switch {
		case isRawDisk(p.path):
			v.block("%s is a raw disk", path)
		case p.inGit():
			v.block("%s is inside .git, which file tools never touch", path)
		case p.dangling:
			reject("%s is a link that leads nowhere", path)
		case p.inside == "" && (!outside || !p.isCommon(call.Write)):
			reject("%s is outside the project", path)
		}
		if p.isSecret(path, IsSecret) {
			v.need(Secrets, "%s looks like a secret", path)
		}
	}
	for _, n := range v.needs {
		if s.ReadOnly && (n.grant == Delete || n.grant == Install || n.grant == Push) {
			v.block("this task is read-only, and %s", n.reason)
		}
	}
	return v
}

// Blocked returns a [*RefusedError] if command is in the block tier or does not
// parse. It is all the policy that a Command thread, verify and setup meet.
func Blocked(command string) error {
	if v := (Scope{}).judgeCommand(command, ""); v.blocked != "" {
		return &RefusedError{Command: command, Reason: v.blocked}
	}
	return nil
}
