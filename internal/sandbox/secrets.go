package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/policy"
)

// packaged matches the folders that only a package manager fills. They are most
// of every toolchain, and the keys in them are published samples.
const packaged = "**/{node_modules,site-packages,dist-packages,pkgs,conda-meta,include,Cellar,gems,rustlib,jmods,testdata,.git," +
	"lib/{python,pypy,perl,ruby,gcc,clang,tcl,tk,cmake}{,[0-9-]*},share/{doc,man,locale,terminfo,zoneinfo,icons,zsh},pkg/mod}"

// toolSettings matches the settings that a toolchain keeps in its own folder, where users put credentials too.
const toolSettings = "**/{etc/npmrc,conf/settings.xml,.condarc,condarc,pip.conf,conda-meta/state,activate.d/env_vars.sh,pkgs/urls,pkgs/urls.txt,.git/config,.my.cnf}"

// isSystem reports whether the operating system's packages own a path.
func isSystem(path string) bool {
	top, _, _ := strings.Cut(path[1:], "/")
	return slices.Contains([]string{"bin", "sbin", "lib", "lib32", "lib64", "libx32", "etc", "sys", "nix", "gnu", "snap"}, top) ||
		top == "usr" && !policy.Within(path, "/usr/local")
}

// secretsIn returns the secret-like files in folders that commands are shown, each with what they see in its place.
// searched keeps each folder's for other projects.
func (h *host) secretsIn(shares []Share, searched *sync.Map) map[string]string {
	found := map[string]string{}
	for _, share := range shares {
		if share.link == "" && !isSystem(share.Path) {
			search, _ := searched.LoadOrStore(share.Path, sync.OnceValue(func() map[string]string { return h.secretsUnder(share.Path) }))
			maps.Copy(found, search.(func() map[string]string)())
		}
	}
	return found
}

func (h *host) secretsUnder(root string) map[string]string {
	found := map[string]string{}
	look := func(path, name string, d fs.DirEntry) {
		switch {
		case !d.Type().IsRegular():
		case policy.IsSecret(name):
			if info, err := d.Info(); err == nil && !isCertificate(path, info) {
				found[path] = hiddenNotice
			}
		case strings.Contains(toolSettings, d.Name()) && doublestar.MatchUnvalidated(toolSettings, name[1:]):
			if text, _ := os.ReadFile(path); h.showsCredential(uncommented(string(text))) { // what cannot be read cannot leak
				found[path] = h.withoutCredentials(string(text))
			}
		}
	}
	above := filepath.Dir(root)
	isGo := exists(filepath.Join(root, "pkg/tool"))
	_ = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(path, above); {
		case err != nil:
		case !d.IsDir():
			look(path, name, d)
		case isGo && path != root:
			return fs.SkipDir
		case doublestar.MatchUnvalidated(packaged, name[1:]):
			entries, _ := os.ReadDir(path) // the top of one may hold files of the user's
			for _, e := range entries {
				look(path+"/"+e.Name(), name+"/"+e.Name(), e)
			}
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// secretsAtTopOf returns the files in a store that are secret-like, or are conda's list of addresses and have
// a credential. Only its top is looked at: all below has come from a registry.
func (h *host) secretsAtTopOf(store string) (paths []string) {
	entries, _ := os.ReadDir(store) // what cannot be read cannot leak
	for _, e := range entries {
		path, secret := filepath.Join(store, e.Name()), policy.IsSecret(e.Name())
		if strings.TrimSuffix(e.Name(), ".txt") == "urls" {
			text, _ := os.ReadFile(path)
			secret = h.credential.Match(text)
		}
		if secret && e.Type().IsRegular() {
			paths = append(paths, path)
		}
	}
	return paths
}

// addShared adds a read-only share, less the secrets in it.
func (v *view) addShared(share Share) error {
	secrets := slices.DeleteFunc(slices.Sorted(maps.Keys(v.host.secrets)), func(path string) bool { return !policy.Within(path, share.Path) })
	if v.level == Landlock && len(secrets) > 0 {
		v.addAround(share.Path, secrets)
		return nil
	}
	v.entries = append(v.entries, entry{source: share.Path, target: share.Path, link: share.link})
	for _, path := range secrets {
		if err := v.cover(path, v.host.secrets[path]); err != nil {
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
