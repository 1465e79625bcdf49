package policy

import (
	"io"
	"path"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Words are expanded as far as the command's own text allows. These marks, from
// Unicode's private use area, stand for the rest.
const (
	unknown    = "\ue000"  // text that only running the command would tell
	downloaded = "\ue001"  // in a word that holds something from the network
	home       = "/\ue002" // the home folder
)

const (
	maxNesting     = 16
	maxCommandSize = 128<<10 - 1 // Linux's limit for one argument
)

// shell follows one command through the shell's syntax.
type shell struct {
	verdict
	scope     Scope
	dir       string // as far as cd has been followed
	variables map[string]string
	functions map[string]bool
	nesting   int

	downloads int    // how many programs so far fetch from the network
	stdin     string // what the current program reads: text, or marks; "" for nothing
}

func (s Scope) judgeCommand(command, dir string) verdict {
	sh := &shell{scope: s, dir: dir, variables: map[string]string{}, functions: map[string]bool{}}
	if len(command) > maxCommandSize {
		sh.block("the command is over 128 KB; put the text in a file")
		return sh.verdict
	}
	if dir != "" {
		sh.file("cd", dir, false)
	}
	sh.script(command)
	return sh.verdict
}

// script judges text that a shell will run.
func (sh *shell) script(text string) {
	if strings.Contains(text, downloaded) {
		sh.block("it runs a download as a script")
		return
	}
	if sh.nesting++; sh.nesting > maxNesting {
		sh.block("it nests shells too deeply to be checked")
		return
	}
	defer func() { sh.nesting-- }()
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		// A shell would still run the lines before the mistake.
		sh.block("it does not parse: %v", err)
		return
	}
	sh.walk(file)
}

func (sh *shell) walk(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			sh.statement(node)
		case *syntax.CallExpr:
			for _, assign := range node.Assigns {
				sh.assign(assign)
			}
			sh.run(sh.words(node.Args))
		case *syntax.Assign:
			sh.assign(node)
		case *syntax.BinaryCmd:
			if node.Op != syntax.Pipe && node.Op != syntax.PipeAll {
				return true
			}
			sh.pipe(node.X, node.Y)
		case *syntax.WordIter:
			sh.set(node.Name.Value, unknown)
			sh.files("for", sh.words(node.Items))
		case *syntax.FuncDecl:
			sh.function(node)
			return true
		default:
			return true
		}
		return false
	})
}

func (sh *shell) statement(stmt *syntax.Stmt) {
	outer := sh.stdin
	defer func() { sh.stdin = outer }()
	var outputs []*syntax.Redirect
	for _, redirect := range stmt.Redirs {
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			sh.stdin = sh.document(redirect)
		case syntax.WordHdoc:
			sh.stdin = sh.word(redirect.Word)
		case syntax.RdrIn, syntax.RdrInOut:
			source := sh.word(redirect.Word)
			sh.redirect(source, redirect.Op == syntax.RdrInOut)
			sh.stdin = unknown + marks(source)
		default:
			outputs = append(outputs, redirect)
		}
	}
	before := sh.downloads
	if stmt.Cmd != nil {
		sh.walk(stmt.Cmd)
	}
	sh.stdin = sh.outputSince(before) // for > >(sh)
	for _, redirect := range outputs {
		sh.redirect(sh.word(redirect.Word), true)
	}
}

func (sh *shell) redirect(target string, write bool) {
	if strings.HasPrefix(target, "/dev/tcp/") || strings.HasPrefix(target, "/dev/udp/") {
		sh.downloads++
		sh.need(Network, "it connects to %s", target)
		return
	}
	sh.file("redirect", target, write)
}

func (sh *shell) pipe(from, to *syntax.Stmt) {
	outer, before := sh.stdin, sh.downloads
	sh.walk(from)
	sh.stdin = sh.outputSince(before)
	if call, ok := from.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "echo" && sh.downloads == before {
		sh.stdin = strings.Join(sh.expand(call.Args[1:]...), " ")
	}
	sh.walk(to)
	sh.stdin = outer
}

// outputSince stands for what was printed since downloads had the given count.
func (sh *shell) outputSince(downloads int) string {
	if sh.downloads > downloads {
		return unknown + downloaded
	}
	return unknown + marks(sh.stdin)
}

func marks(text string) string {
	if strings.Contains(text, downloaded) {
		return downloaded
	}
	return ""
}

// function notes a function's name. Its body is judged where it stands.
func (sh *shell) function(decl *syntax.FuncDecl) {
	if decl.Name == nil {
		return
	}
	name := decl.Name.Value
	sh.functions[name] = true
	calls := func(stmt *syntax.Stmt) bool {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		return ok && len(call.Args) > 0 && call.Args[0].Lit() == name
	}
	syntax.Walk(decl.Body, func(node syntax.Node) bool {
		if pipe, ok := node.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe && calls(pipe.X) && calls(pipe.Y) {
			sh.block("it is a fork bomb")
		}
		return true
	})
}

func (sh *shell) assign(assign *syntax.Assign) {
	value := unknown
	if assign.Value != nil {
		value = sh.word(assign.Value)
	}
	if assign.Index != nil {
		sh.walk(assign.Index)
	}
	if assign.Array != nil {
		sh.walk(assign.Array)
	}
	if assign.Name != nil && !assign.Naked {
		if assign.Append {
			value = unknown + marks(value)
		}
		sh.set(assign.Name.Value, value)
	}
}

// set notes a variable. Which of two assignments holds depends on what runs, so
// after a second one its value is unknown.
func (sh *shell) set(name, value string) {
	if old, ok := sh.variables[name]; ok && old != value || len(value) > maxCommandSize {
		value = unknown + marks(old+value)
	}
	sh.variables[name] = value
	if name == "PATH" || name == "BASH_ENV" || strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "GIT_") && name != "GIT_PAGER" {
		sh.doubt("env", "it sets %s, which changes what programs do", name)
	}
}

// words judges the commands inside words, and returns the arguments that they become.
func (sh *shell) words(words []*syntax.Word) []string {
	var args []string
	for _, word := range words {
		before := sh.downloads
		sh.walk(word)
		fields := sh.expand(word)
		if sh.downloads > before && len(fields) > 0 {
			fields[0] += downloaded
		}
		args = append(args, fields...)
	}
	return args
}

func (sh *shell) word(word *syntax.Word) string {
	return strings.Join(sh.words([]*syntax.Word{word}), " ")
}

func (sh *shell) document(redirect *syntax.Redirect) string {
	if redirect.Hdoc == nil {
		return ""
	}
	if redirect.Word.Lit() == "" { // quoted, so taken as it is
		return redirect.Hdoc.Lit()
	}
	before := sh.downloads
	sh.walk(redirect.Hdoc)
	text, err := expand.Document(sh.config(), redirect.Hdoc)
	if err != nil || sh.downloads > before {
		return sh.outputSince(before)
	}
	return text
}

func (sh *shell) expand(words ...*syntax.Word) []string {
	fields, err := expand.Fields(sh.config(), words...)
	if err != nil {
		return []string{unknown}
	}
	return fields
}

func (sh *shell) config() *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(sh.lookup),
		CmdSubst: func(w io.Writer, subst *syntax.CmdSubst) error {
			_, err := io.WriteString(w, substitution(subst))
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return unknown, nil },
	}
}

// substitution stands for what a command prints. "$(which x)" is as good as x.
func substitution(subst *syntax.CmdSubst) string {
	if len(subst.Stmts) == 1 {
		if call, ok := subst.Stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			switch first, last := call.Args[0].Lit(), call.Args[len(call.Args)-1].Lit(); {
			case first == "pwd":
				return "."
			case last != "" && (first == "which" || first == "command" && len(call.Args) == 3 && call.Args[1].Lit() == "-v"):
				return path.Base(last)
			}
		}
	}
	return unknown
}

func (sh *shell) lookup(name string) string {
	if value, ok := sh.variables[name]; ok {
		return value
	}
	switch {
	case name == "IFS":
		return " \t\n"
	case name == "PWD":
		return "."
	case name == "HOME", strings.HasPrefix(name, "HOME "): // how ~user is looked up
		return home
	case name == "TMPDIR":
		return "/tmp"
	case IsSecretVariable(name) && name == strings.ToUpper(name):
		sh.doubt("env", "it reads $%s", name)
	}
	return unknown
}
