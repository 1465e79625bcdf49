package sandbox

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"swarm/internal/policy"
)

// hiddenNames returns the secret-like files of the command's tree, as git names them.
func (v *view) hiddenNames() (names []string) {
	for _, path := range v.hidden {
		if policy.Within(path, v.command.Dir) {
			name, _ := filepath.Rel(v.command.Dir, path)
			names = append(names, name)
		}
	}
	return names
}

// hideFromGit keeps git quiet about the hidden files that are tracked. It would
// report each as changed, and git diff would print the secret as the lines removed.
func (v *view) hideFromGit(git Git) error {
	names := v.hiddenNames()
	var attributes strings.Builder
	for _, name := range names {
		pattern := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace("/" + name)
		attributes.WriteString(strconv.Quote(pattern) + " -diff\n")
	}
	if len(names) == 0 {
		return nil
	}
	users, _ := os.ReadFile(filepath.Join(v.host.home, ".config/git/attributes")) // most have none
	source, err := v.standIn(string(users) + "\n" + attributes.String())
	if err != nil {
		return err
	}
	v.gitSettings = append(v.gitSettings, [2]string{"core.attributesFile", v.add(source, "/swarm/gitattributes", false)})

	path := filepath.Join(git.Dir, "index")
	info, err := os.Stat(path)
	skipping := skipInIndex(path, names)
	if err != nil || skipping == "" || v.level != Namespaces {
		return nil
	}
	if source, err = v.standIn(skipping); err != nil {
		return err
	}
	v.covers = append(v.covers, entry{source: source, target: path})
	return os.Chtimes(source, info.ModTime(), info.ModTime()) // by which git knows what to trust in it
}

// skipInIndex returns the index with these files marked skip-worktree. It is
// empty if none is tracked, or if the index is of a kind that go-git cannot read.
func skipInIndex(path string, names []string) string {
	data, _ := os.ReadFile(path)
	mentioned := func(name string) bool { return bytes.Contains(data, []byte(filepath.Base(name)+"\x00")) }
	var files index.Index
	if !slices.ContainsFunc(names, mentioned) || index.NewDecoder(bytes.NewReader(data)).Decode(&files) != nil {
		return ""
	}
	for _, file := range files.Entries {
		file.SkipWorktree = file.SkipWorktree || slices.Contains(names, file.Name)
	}
	files.Version = 3
	var out strings.Builder
	if index.NewEncoder(&out).Encode(&files) != nil {
		return ""
	}
	return out.String()
}
