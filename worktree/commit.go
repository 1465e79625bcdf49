package worktree

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// person is an author or a committer.
type person struct{ name, email string }

type people struct{ author, committer person }

// identity returns who git says the user is, or swarm itself if git does not know.
func (r *Repo) identity(ctx context.Context) (people, error) {
	ask := func(variable string) (person, error) {
		cmd := r.git("var", variable)
		ident, err := cmd.text(ctx)
		if exited(err, 128) {
			return person{"swarm", "swarm@localhost"}, nil
		}
		name, rest, _ := strings.Cut(ident, " <")
		email, _, _ := strings.Cut(rest, ">")
		return person{name, email}, err
	}
	return r.people.get(func() (who people, err error) {
		if who.author, err = ask("GIT_AUTHOR_IDENT"); err != nil {
			return who, err
		}
		who.committer, err = ask("GIT_COMMITTER_IDENT")
		return who, err
	})
}

// Commit stores a commit of a tree (or of another commit's tree) and returns
// it. It moves no branch, needs no git identity, and signs if commit.gpgsign is set.
func (r *Repo) Commit(ctx context.Context, tree string, parents []string, message string) (string, error) {
	c, err := r.settings(ctx)
	if err != nil {
		return "", err
	}
	if tree, err = r.Tree(ctx, tree); err != nil {
		return "", err
	}
	if !c.on("commit.gpgsign") {
		return r.unsignedCommit(ctx, tree, parents, message)
	}
	who, err := r.identity(ctx)
	if err != nil {
		return "", err
	}
	cmd := r.git("commit-tree", "--gpg-sign", tree)
	for _, parent := range parents {
		cmd.args = append(cmd.args, "-p", parent)
	}
	cmd.env = []string{
		"GIT_AUTHOR_NAME=" + who.author.name, "GIT_AUTHOR_EMAIL=" + who.author.email,
		"GIT_COMMITTER_NAME=" + who.committer.name, "GIT_COMMITTER_EMAIL=" + who.committer.email,
	}
	cmd.stdin, cmd.mayPrompt = strings.NewReader(cleanMessage(message)), true
	r.signing.Lock() // so that a passphrase is asked for once
	defer r.signing.Unlock()
	commit, err := cmd.text(ctx)
	if err != nil {
		return "", fmt.Errorf("signing a commit, as commit.gpgsign asks: %w", err)
	}
	return commit, nil
}

func (r *Repo) unsignedCommit(ctx context.Context, tree string, parents []string, message string) (string, error) {
	who, err := r.identity(ctx)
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
	when := fmt.Sprintf("%d %s", now.Unix(), now.Format("-0700"))
	data = fmt.Appendf(data, "author %s <%s> %s\ncommitter %s <%s> %s\n\n%s",
		who.author.name, who.author.email, when, who.committer.name, who.committer.email, when, cleanMessage(message))
	commit, err := r.objects.write(ctx, "commit", data)
	if err == nil {
		r.objects.roots.Store(commit, tree)
	}
	return commit, err
}

// cleanMessage makes any text a message that `git fsck` accepts.
func cleanMessage(message string) string {
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "\ufffd")) + "\n"
}

// message returns a commit's message.
func (r *Repo) message(ctx context.Context, commit string) (string, error) {
	o, err := r.objects.read(ctx, commit)
	_, message, _ := strings.Cut(string(o.data), "\n\n")
	return message, err
}

// emptyTree stores the tree with nothing in it.
func (r *Repo) emptyTree(ctx context.Context) (string, error) {
	return r.objects.writeTree(ctx, tree{})
}
