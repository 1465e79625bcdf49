package agent

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/internal/text"
)

// A page is as much of a long list as fits in one result.
type page struct {
	strings.Builder
	first, most, size int // the first item to show, from 1; how many, if not 0; and in how many bytes
	seen, shown       int
	full              bool
}

func (t *toolbox) newPage(in invocation) *page {
	return &page{first: max(in.Offset, 1), most: max(in.Limit, 0), size: t.limit}
}

func (p *page) add(item string) {
	p.seen++
	if p.seen < p.first || p.full {
		return
	}
	p.full = p.shown > 0 && (p.shown == p.most || p.Len()+len(item) > p.size)
	if p.full {
		return
	}
	if len(item) > p.size {
		item = fmt.Sprintf("%s\n[this line has %d bytes; a command such as cut -b can show the rest]\n", text.Clip(item, p.size), len(item))
	}
	p.WriteString(item)
	p.shown++
}

// finish says how to get the rest.
func (p *page) finish(items string) string {
	switch next := p.first + p.shown; {
	case p.seen == 0:
		return "[no " + items + "]"
	case p.shown == 0:
		return fmt.Sprintf("[there are only %d %s]", p.seen, items)
	case p.full:
		fmt.Fprintf(p, "[%s %d to %d of %d; call again with offset %d for more]", items, p.first, next-1, p.seen, next)
	}
	return p.String()
}

// textOf returns the file, or the saved output, that a call names.
func (t *toolbox) textOf(in invocation) (textFile, error) {
	if in.file.root == nil {
		return t.outputs.read(in.Path)
	}
	return readText(in.file)
}

func (t *toolbox) readFile(_ context.Context, in invocation) (string, error) {
	f, err := t.textOf(in)
	if err != nil {
		return "", err
	}
	p := t.newPage(in)
	for line := range strings.Lines(f.plain) {
		p.add(line)
	}
	if cause := f.notUTF8(); cause != "" {
		return fmt.Sprintf("%s\n[%s. Such bytes are shown as U+FFFD, and only its ASCII text can be edited]", p.finish("lines"), cause), nil
	}
	return p.finish("lines"), nil
}

func (t *toolbox) listDirectory(ctx context.Context, in invocation) (string, error) {
	p := t.newPage(in)
	if in.Glob != "" {
		err := t.eachFile(ctx, in, func(name string) { p.add(t.modelPath(in.file.root, name) + "\n") })
		return p.finish("files"), err
	}
	entries, err := filetree.List(in.file.root, in.file.name)
	if err != nil {
		return "", fileError(in.Path, err)
	}
	for _, d := range entries {
		switch {
		case d.Name() == ".git":
		case d.IsDir():
			p.add(d.Name() + "/\n")
		default:
			p.add(d.Name() + "\n")
		}
	}
	return p.finish("entries"), nil
}

func (t *toolbox) searchCode(ctx context.Context, in invocation) (string, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", err
	}
	p, root := t.newPage(in), in.file.root
	if root == nil || !filetree.StampOf(root.Stat(in.file.name)).Mode.IsDir() {
		f, err := t.textOf(in)
		searchText(p, pattern, in.Path, f.plain)
		return p.finish("matches"), err
	}
	err = t.eachFile(ctx, in, func(name string) {
		if !in.grants.Has(policy.Secrets) && policy.IsSecret(path.Join(path.Base(root.Name()), name)) {
			return
		}
		if f, err := readText(location{root: root, name: name}); err == nil {
			searchText(p, pattern, t.modelPath(root, name), f.plain)
		}
	})
	return p.finish("matches"), err
}

// eachFile visits the regular files under a call's path that match its glob, and that git does not ignore.
func (t *toolbox) eachFile(ctx context.Context, in invocation, visit func(name string)) error {
	glob := "**/" + strings.TrimPrefix(cmp.Or(in.Glob, "*"), "./")
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a valid glob", in.Glob)
	}
	excludes, err := t.excludesOf(ctx, in.file.root)
	if err != nil {
		return err
	}
	return filetree.Walk(in.file.root, in.file.name, excludes, func(name string, d fs.DirEntry, ignored bool) error {
		if ignored {
			return fs.SkipDir
		}
		if d.Type().IsRegular() && doublestar.MatchUnvalidated(glob, name) {
			visit(name)
		}
		return ctx.Err()
	})
}

func searchText(p *page, pattern *regexp.Regexp, name, content string) {
	if prefix, _ := pattern.LiteralPrefix(); !strings.Contains(content, prefix) {
		return
	}
	number := 0
	for line := range strings.Lines(content) {
		number++
		if line = strings.TrimSuffix(line, "\n"); pattern.MatchString(line) {
			p.add(fmt.Sprintf("%s:%d: %s\n", name, number, text.Clip(line, 300)))
		}
	}
}
