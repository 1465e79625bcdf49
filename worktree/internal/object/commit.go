package object

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"swarm/worktree/internal/gitcmd"
)

// person is an author or a committer.
type person struct{ name, email string }

// at returns the person and a time, as commits and reflogs have them.
func (p *person) at(t time.Time) string {
	return fmt.Sprintf("%s <%s> %d %s", p.name, p.email, t.Unix(), t.Format("-0700"))
}

// identityCache holds who the user is, once git has been asked.
type identityCache struct {
	mu                sync.Mutex
	author, committer *person
}

// people returns who git says the user is, or swarm itself if git does not know.
func (s *Store) people(ctx context.Context) (author, committer *person, err error) {
	ask := func(role string) (*person, error) {
		if name, email, plain := s.git.Config.Identity(role); plain {
			return &person{name, email}, nil
		}
		ident, err := s.git.Command("var", "GIT_"+strings.ToUpper(role)+"_IDENT").Text(ctx)
		if gitcmd.Exited(err, 128) {
			return &person{"swarm", "swarm@localhost"}, nil
		} else if err != nil {
			return nil, err
		}
		name, rest, _ := strings.Cut(ident, " <")
		email, _, _ := strings.Cut(rest, ">")
		return &person{name, email}, nil
	}
	known := &s.identity
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.committer == nil {
		if known.author, err = ask("author"); err == nil {
			known.committer, err = ask("committer")
		}
	}
	return known.author, known.committer, err
}

// Committer returns the name and address that commits carry.
func (s *Store) Committer(ctx context.Context) (name, email string, err error) {
	_, committer, err := s.people(ctx)
	if err != nil {
		return "", "", err
	}
	return committer.name, committer.email, nil
}

// Commit stores a commit of a tree, signed if commit.gpgsign is set.
func (s *Store) Commit(ctx context.Context, tree string, parents []string, message string) (string, error) {
	if !s.git.Config.On("commit.gpgsign") {
		return s.CommitUnsigned(ctx, tree, parents, message)
	}
	author, committer, err := s.people(ctx)
	if err != nil {
		return "", err
	}
	cmd := s.git.Command("commit-tree", "--gpg-sign", tree)
	for _, parent := range parents {
		cmd.Args = append(cmd.Args, "-p", parent)
	}
	cmd.Env = []string{
		"GIT_AUTHOR_NAME=" + author.name, "GIT_AUTHOR_EMAIL=" + author.email,
		"GIT_COMMITTER_NAME=" + committer.name, "GIT_COMMITTER_EMAIL=" + committer.email,
	}
	cmd.Stdin, cmd.MayPrompt = strings.NewReader(cleanMessage(message)), true
	s.signing.Lock() // so that a passphrase is asked for once
	defer s.signing.Unlock()
	commit, err := cmd.Text(ctx)
	if err != nil {
		return "", fmt.Errorf("signing a commit, as commit.gpgsign asks: %w", err)
	}
	return commit, nil
}

// CommitUnsigned stores a commit of a tree, in process.
func (s *Store) CommitUnsigned(ctx context.Context, tree string, parents []string, message string) (string, error) {
	author, committer, err := s.people(ctx)
	if err != nil {
		return "", err
	}
	data := fmt.Appendf(nil, "tree %s\n", tree)
	for _, parent := range parents {
		if len(parent) != len(tree) {
			return "", fmt.Errorf("parent %q is not a commit's full ID", parent)
		}
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	now := time.Now()
	data = fmt.Appendf(data, "author %s\ncommitter %s\n\n%s", author.at(now), committer.at(now), cleanMessage(message))
	commit, err := s.Write(ctx, "commit", data)
	if err == nil {
		s.roots.Store(commit, tree)
	}
	return commit, err
}

// SignOff adds the committer's Signed-off-by to a message, as `git commit --signoff` does.
func (s *Store) SignOff(ctx context.Context, message string) (string, error) {
	_, committer, err := s.people(ctx)
	if err != nil {
		return "", err
	}
	cmd := s.git.Command("interpret-trailers", "--no-divider", "--where=end", "--if-exists=addIfDifferent", "--if-missing=add",
		fmt.Sprintf("--trailer=Signed-off-by: %s <%s>", committer.name, committer.email))
	cmd.Stdin = strings.NewReader(cleanMessage(message))
	return cmd.Text(ctx)
}

// cleanMessage makes any text a message that `git fsck` accepts.
func cleanMessage(message string) string {
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "\ufffd")) + "\n"
}

// Message returns a commit's message.
func (s *Store) Message(ctx context.Context, commit string) (string, error) {
	o, err := s.Read(ctx, commit)
	_, message, _ := strings.Cut(string(o.Data), "\n\n")
	return message, err
}

// Tree returns a commit's tree. Given a tree, it returns that tree.
func (s *Store) Tree(ctx context.Context, commit string) (string, error) {
	if _, cached := s.trees.get(commit); cached {
		return commit, nil
	}
	if root, known := s.roots.Load(commit); known {
		return root.(string), nil
	}
	o, err := s.Read(ctx, commit)
	if err != nil {
		return "", err
	}
	if o.Kind == "tree" {
		return commit, nil
	}
	line, _, _ := bytes.Cut(o.Data, []byte("\n"))
	id, ok := strings.CutPrefix(string(line), "tree ")
	if !ok || o.Kind != "commit" {
		return "", fmt.Errorf("object %s is not a commit", commit)
	}
	if len(commit) == len(id) { // an ID, not a name that may move
		s.roots.Store(commit, id)
	}
	return id, nil
}

// TreesOf is Tree for several commits.
func (s *Store) TreesOf(ctx context.Context, commits ...string) ([]string, error) {
	trees := make([]string, len(commits))
	for i, commit := range commits {
		var err error
		if trees[i], err = s.Tree(ctx, commit); err != nil {
			return nil, err
		}
	}
	return trees, nil
}

// StoredTree is Tree for an ID that goes to git or into a commit: for "" it stores the empty tree.
func (s *Store) StoredTree(ctx context.Context, commit string) (string, error) {
	if commit == "" {
		return s.writeTree(ctx, tree{})
	}
	return s.Tree(ctx, commit)
}

// A Link is a commit that has one parent.
type Link struct{ ID, Parent, Message string }

// longestLine is about as many commits as can be read in the time that git takes to start.
const longestLine = 20

// Line returns the commits from tip down to base, which is left out, if they are few and each has one parent. It starts no process.
func (s *Store) Line(ctx context.Context, tip, base string) (line []Link, straight bool) {
	for tip != base {
		if len(line) == longestLine || !s.suitsGoGit() || !plumbing.IsHash(tip) {
			return nil, false
		}
		o, _ := s.Read(ctx, tip) // git says what is wrong with it
		header, message, _ := strings.Cut(string(o.Data), "\n\n")
		parents := strings.Split(header, "\nparent ")[1:]
		if o.Kind != "commit" || len(parents) != 1 || strings.Contains(header, "\nencoding ") {
			return nil, false
		}
		parent, _, _ := strings.Cut(parents[0], "\n")
		line, tip = append(line, Link{tip, parent, message}), parent
	}
	return line, true
}
