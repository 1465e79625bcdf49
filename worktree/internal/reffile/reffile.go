// Package reffile reads and creates refs where git keeps them as files, which saves each thread
// some processes. Every function gives up on what is unusual or large, and its caller then asks git.
//
// Git packs a ref before it removes the loose one, so loose refs are always read first.
package reffile

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"swarm/internal/pathset"
)

// Beyond these, git is quicker.
const maxPackedBytes, maxLoose = 64 << 10, 100

var errAskGit = errors.New("this is left to git")

// Dir is a repository's common git folder.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// HoldsFiles rules out a reftable, and refs that are kept in another folder. Git takes that setting from no other file.
func (d Dir) HoldsFiles() bool {
	config, err := os.ReadFile(d.path("config"))
	return err == nil && !strings.Contains(strings.ToLower(string(config)), "refstorage") && os.Getenv("GIT_REFERENCE_BACKEND") == ""
}

func isValid(ref string) bool { return plumbing.ReferenceName(ref).Validate() == nil }

func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == "" && strings.Trim(text, "0") != ""
}

// Packed returns the object of each packed ref, by its full name, however many there are.
func (d Dir) Packed() (map[string]string, error) {
	content, err := os.ReadFile(d.path("packed-refs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	refs := map[string]string{}
	for line := range strings.Lines(string(content)) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if isID(id) && strings.HasPrefix(ref, "refs/") {
			refs[ref] = id
		} else if line[0] != '#' && line[0] != '^' { // the header, or what a tag points at
			return nil, errAskGit
		}
	}
	return refs, nil
}

func (d Dir) packedIfFew() (map[string]string, error) {
	if info, err := os.Stat(d.path("packed-refs")); err == nil && info.Size() > maxPackedBytes {
		return nil, errAskGit
	}
	return d.Packed()
}

// Read returns the object that a ref names, or "" if there is no such ref.
func (d Dir) Read(ref string) (id string, known bool) {
	if !isValid(ref) || !d.HoldsFiles() {
		return "", false
	}
	if info, err := os.Lstat(d.path(ref)); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		packed, err := d.packedIfFew()
		return packed[ref], err == nil
	} else if err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, _ := os.ReadFile(d.path(ref)) // it is then no ID
	id = strings.TrimSpace(string(content))
	return id, isID(id)
}

// List returns the object of each ref in the folders, such as "refs/heads", by its full name.
func (d Dir) List(folders ...string) (refs map[string]string, known bool) {
	loose, err := d.loose(folders)
	if err != nil || !d.HoldsFiles() {
		return nil, false
	}
	if refs, err = d.packedIfFew(); err != nil {
		return nil, false
	}
	wanted := pathset.Of(folders)
	maps.DeleteFunc(refs, func(ref, _ string) bool { return !wanted.Covers(ref) })
	maps.Copy(refs, loose)
	for ref, content := range loose {
		if target, symbolic := strings.CutPrefix(content, "ref: "); symbolic { // such as origin/HEAD
			refs[ref] = refs[target]
		}
		if !isID(refs[ref]) {
			return nil, false
		}
	}
	return refs, true
}

// loose returns what each ref's file holds.
func (d Dir) loose(folders []string) (map[string]string, error) {
	refs, files := map[string]string{}, os.DirFS(string(d))
	for _, folder := range folders {
		err := fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist), err == nil && (entry.IsDir() || strings.HasSuffix(name, ".lock")):
				return nil
			case err != nil || !entry.Type().IsRegular() || !isValid(name) || len(refs) == maxLoose:
				return errAskGit
			}
			content, err := fs.ReadFile(files, name)
			refs[name] = strings.TrimSpace(string(content))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// Create makes a new ref, with a line in its reflog, and reports whether it has. It never replaces one.
// It takes git's own steps: lock, check, write, sync, log and rename.
func (d Dir) Create(ref, id, logLine string) bool {
	file := d.path(ref)
	if !isValid(ref) || !d.HoldsFiles() || os.MkdirAll(filepath.Dir(file), 0o777) != nil {
		return false
	}
	lock, err := os.OpenFile(file+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return false
	}
	free := d.isFree(ref)
	if free {
		_, err = lock.WriteString(id + "\n")
		err = errors.Join(err, lock.Sync())
	}
	if errors.Join(err, lock.Close()) == nil && free && appendLine(d.path("logs/"+ref), logLine) == nil && os.Rename(lock.Name(), file) == nil {
		return true
	}
	_ = os.Remove(lock.Name()) // git says so if it is still there
	return false
}

// isFree reports whether no ref has this name, lies below it, or is named as one of its folders.
func (d Dir) isFree(ref string) bool {
	if _, err := os.Lstat(d.path(ref)); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	packed, err := d.packedIfFew()
	clashes := func(other string) bool {
		return strings.HasPrefix(other+"/", ref+"/") || strings.HasPrefix(ref, other+"/")
	}
	return err == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(packed)), clashes)
}

func appendLine(name, line string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
