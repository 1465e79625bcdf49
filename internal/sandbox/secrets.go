package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/policy"
)

// packaged matches the folders that only a package manager fills. They are most
// of every toolchain, and the keys in them are published samples.
const packaged = "**/{node_modules,site-packages,dist-packages,pkgs,conda-meta,include,Cellar,gems,rustlib,jmods,testdata,.git," +
	"lib/{python,pypy,perl,ruby,gcc,clang,tcl,tk,cmake}*,share/{doc,man,locale,terminfo,zoneinfo,icons,zsh},pkg/mod}"

// isSystem reports whether the operating system's packages own a path.
func isSystem(path string) bool {
	top, _, _ := strings.Cut(path[1:], "/")
	return slices.Contains([]string{"bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "sys", "nix", "gnu", "snap"}, top) ||
		top == "usr" && !policy.Within(path, "/usr/local")
}

// secretsIn lists the secret-like files in folders that commands are shown.
func secretsIn(shares []Share) []string {
	var found []string
	for _, share := range shares {
		if share.link != "" || isSystem(share.Path) {
			continue
		}
		above := filepath.Dir(share.Path)
		isGo := exists(filepath.Join(share.Path, "pkg/tool"))
		_ = filepath.WalkDir(share.Path, func(path string, d fs.DirEntry, err error) error {
			switch name := strings.TrimPrefix(path, above); {
			case err != nil:
			case d.IsDir():
				if doublestar.MatchUnvalidated(packaged, name[1:]) || isGo && path != share.Path {
					return fs.SkipDir
				}
			case d.Type().IsRegular() && policy.IsSecret(name):
				if info, err := d.Info(); err == nil && !isCertificate(path, info) {
					found = append(found, path)
				}
			}
			return nil
		})
	}
	return found
}

// addShared adds a read-only share, less the secrets in it.
func (v *view) addShared(share Share, secrets []string) error {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(path string) bool { return !policy.Within(path, share.Path) })
	if v.level == Landlock && len(secrets) > 0 {
		v.addAround(share.Path, secrets)
		return nil
	}
	v.entries = append(v.entries, entry{source: share.Path, target: share.Path, link: share.link})
	for _, path := range secrets {
		if err := v.cover(path, hiddenNotice); err != nil {
			return err
		}
	}
	return nil
}

// addAround adds all of path but the secrets. Landlock cannot take a file out
// of a folder, so the folders that lead to one can only be listed.
func (v *view) addAround(path string, secrets []string) {
	if !slices.ContainsFunc(secrets, func(secret string) bool { return policy.Within(secret, path) }) {
		v.add(path, path, false)
		return
	}
	entries, err := os.ReadDir(path)
	if err == nil {
		v.listed = append(v.listed, path)
	}
	for _, e := range entries {
		if e.Type()&fs.ModeSymlink == 0 { // a rule would hold for where it leads
			v.addAround(filepath.Join(path, e.Name()), secrets)
		}
	}
}
