package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Filters returns the names of the filters in the user's git settings that attributes
// give to any file: those of a commit, of the repository, or the user's own.
func (o *Objects) Filters(ctx context.Context, commit string) ([]string, error) {
	git := o.store().Git()
	names := git.Config.FilterNames()
	if len(names) == 0 {
		return nil, nil
	}
	files, err := o.Files(ctx, commit, []string{"**/.gitattributes"})
	if err != nil {
		return nil, err
	}
	var words []string
	read := func(content []byte, _ error) { // git too passes over what it cannot read
		for line := range strings.Lines(string(content)) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") {
				words = append(words, strings.Fields(line)...)
			}
		}
	}
	for _, file := range files {
		read(o.ReadFile(ctx, commit, file))
	}
	home := os.Getenv("HOME")
	own := cmp.Or(git.Config["core.attributesfile"], filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), "git", "attributes"))
	if rest, inHome := strings.CutPrefix(own, "~/"); inHome {
		own = filepath.Join(home, rest)
	}
	read(os.ReadFile(own))
	read(os.ReadFile(filepath.Join(git.CommonDir, "info", "attributes")))
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(words, "filter="+name) }), ctx.Err()
}
