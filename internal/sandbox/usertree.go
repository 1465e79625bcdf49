package sandbox

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/policy"
)

// hiddenNotice stands in for a secret. It is a comment to most programs that would read one.
const hiddenNotice = "# swarm hides this file: it needs the secrets grant (--allow secrets)\n"

// addUserTree adds one of the user's own folders, less its secrets and with
// every .git in it read-only.
func (v *view) addUserTree(root string) error {
	v.add(root, root, !v.command.ReadOnly)
	for _, path := range protected(root, v.command.Grants) {
		if v.level == Landlock {
			return fmt.Errorf("without user namespaces, %s cannot be opened to commands while %s is kept from them", root, path)
		}
		var err error
		if filepath.Base(path) == ".git" {
			v.covers = append(v.covers, entry{source: path, target: path})
			err = v.coverGitDir(path)
		} else {
			v.hidden = append(v.hidden, path)
			err = v.cover(path, hiddenNotice)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// protected lists every .git under root and, without the secrets grant, every secret-like file.
func protected(root string, grants policy.Grants) []string {
	var paths []string
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case d.Name() == ".git" && d.Type()&fs.ModeSymlink == 0:
			paths = append(paths, path)
			if d.IsDir() {
				return fs.SkipDir
			}
		case d.IsDir():
			if policy.IsDependencies(d.Name()) {
				return fs.SkipDir
			}
		case !grants.Has(policy.Secrets) && policy.IsSecret(filepath.Join(filepath.Base(root), strings.TrimPrefix(path, root))):
			// For a link, it is the file that it leads to. One outside cannot be seen anyway.
			file, _ := filepath.EvalSymlinks(path)
			if info, err := os.Stat(file); err == nil && !info.IsDir() && policy.Within(file, root) && !isCertificate(file, info) {
				paths = append(paths, file)
			}
		}
		return nil
	})
	return paths
}

// isCertificate reports whether a file that is named like a key holds only what is public.
func isCertificate(path string, info fs.FileInfo) bool {
	if filepath.Ext(path) != ".pem" || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return false
	}
	text, _ := os.ReadFile(path) // what cannot be read stays hidden
	return bytes.Contains(text, []byte("BEGIN CERTIFICATE")) && !bytes.Contains(text, []byte("PRIVATE"))
}

// coverGitDir hides the files in a git folder that can hold credentials, those
// of its submodules and linked worktrees included.
func (v *view) coverGitDir(dir string) error {
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // what swarm cannot read, a command cannot either
		case d.IsDir():
			if path != dir && exists(filepath.Join(filepath.Dir(path), "HEAD")) && !holdsConfig(d.Name()) {
				return v.coverGitSubdir(path)
			}
		case !d.Type().IsRegular():
		case d.Name() == "config" || d.Name() == "config.worktree":
			return v.cover(path, v.host.cleanConfig(path).String())
		case d.Name() == "FETCH_HEAD" || strings.Contains(d.Name(), "credentials") || strings.HasPrefix(d.Name(), "config"):
			return v.cover(path, "")
		}
		return nil
	})
}

func holdsConfig(name string) bool { return name == "modules" || name == "worktrees" }

// coverGitSubdir empties the reflogs, which quote URLs, and the hooks, which are the user's own scripts.
func (v *view) coverGitSubdir(path string) error {
	if name := filepath.Base(path); name == "logs" || name == "hooks" {
		empty := filepath.Join(v.scratch, "covers", "empty")
		if err := os.MkdirAll(empty, 0o700); err != nil {
			return err
		}
		v.covers = append(v.covers, entry{source: empty, target: path})
	}
	return fs.SkipDir
}

// cover shows content in place of the file at target.
func (v *view) cover(target, content string) error {
	source, err := v.standIn(content)
	v.covers = append(v.covers, entry{source: source, target: target})
	return err
}

// standIn returns a file with this content, in a part of the scratch folder that no command can write.
func (v *view) standIn(content string) (string, error) {
	path := filepath.Join(v.scratch, "covers", fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(content), 0o600)
}
