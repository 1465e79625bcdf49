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

// plain returns text as a model reads and writes it: no BOM, and \n for a line's end.
func plain(content string) string {
	return strings.ReplaceAll(strings.TrimPrefix(content, bom), "\r\n", "\n")
}

const bom = "\ufeff"

func readText(in invocation) (string, error) {
	content, err := filetree.Read(in.file.root, in.file.name, maxFileBytes)
	if err != nil {
		return "", fileError(in.Path, err)
	}
	if text.IsBinary(content) {
		return "", fmt.Errorf("%s is a binary file (or UTF-16) of %d bytes", in.Path, len(content))
	}
	return string(content), nil
}

func (t *toolbox) readFile(_ context.Context, in invocation) (string, error) {
	content, err := readText(in)
	if err != nil {
		return "", err
	}
	p := t.newPage(in)
	for line := range strings.Lines(plain(content)) {
		p.add(line)
	}
	return p.finish("lines"), nil
}

func (t *toolbox) listDirectory(_ context.Context, in invocation) (string, error) {
	entries, err := filetree.List(in.file.root, in.file.name)
	if err != nil {
		return "", fileError(in.Path, err)
	}
	p := t.newPage(in)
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
	glob := cmp.Or(in.Glob, "*")
	if !doublestar.ValidatePattern(glob) {
		return "", fmt.Errorf("%q is not a valid glob", glob)
	}
	root := in.file.root
	info, err := root.Stat(in.file.name)
	if err != nil {
		return "", fileError(in.Path, err)
	}
	p := t.newPage(in)
	if !info.IsDir() {
		content, err := readText(in)
		searchText(p, pattern, t.modelPath(root, in.file.name), content)
		return p.finish("matches"), err
	}
	excludes, err := t.job.Env.Excludes(ctx, root.Name())
	if err != nil {
		return "", err
	}
	err = filetree.Walk(root, in.file.name, excludes, func(name string, d fs.DirEntry, ignored bool) error {
		if ignored {
			return fs.SkipDir
		}
		hidden := !in.grants.Has(policy.Secrets) && policy.IsSecret(path.Join(path.Base(root.Name()), name))
		if !d.Type().IsRegular() || hidden || !doublestar.MatchUnvalidated("**/"+strings.TrimPrefix(glob, "./"), name) {
			return ctx.Err()
		}
		if content, err := filetree.Read(root, name, maxFileBytes); err == nil && !text.IsBinary(content) {
			searchText(p, pattern, t.modelPath(root, name), string(content))
		}
		return ctx.Err()
	})
	if err != nil {
		return "", err
	}
	return p.finish("matches"), nil
}

func searchText(p *page, pattern *regexp.Regexp, name, content string) {
	if prefix, _ := pattern.LiteralPrefix(); !strings.Contains(content, prefix) {
		return
	}
	number := 0
	for line := range strings.Lines(plain(content)) {
		number++
		if line = strings.TrimSuffix(line, "\n"); pattern.MatchString(line) {
			p.add(fmt.Sprintf("%s:%d: %s\n", name, number, text.Clip(line, 300)))
		}
	}
}
