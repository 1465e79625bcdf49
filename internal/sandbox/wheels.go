package sandbox

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// addWheels lets pip install from these caches of its own with no network. It asks its index even
// for what it has cached, so it is also given each cached wheel as a link, under the name that it had there.
func (v *view) addWheels(caches []string) {
	if v.network || len(caches) == 0 {
		return
	}
	// One look for each run: a large tree takes longer to search than a short command to run.
	isPython, _ := v.box.done.LoadOrStore("is Python", sync.OnceValue(func() bool { return hasMark(v.command.Dir, pythonMarks) }))
	if !isPython.(func() bool)() {
		return
	}
	for _, cache := range caches {
		links := v.box.shortTemp(cache)
		if !exists(links) {
			continue
		}
		inside := "/swarm/wheels/" + filepath.Base(links)
		seen := v.add(cache, inside+"-cache", false)
		_ = v.box.once(links, func() error { linkWheels(links, cache, seen); return nil })
		v.wheels = append(v.wheels, v.add(links, inside, false))
	}
}

// linkWheels fills dir with links to the wheels in a cache, which commands see at seen. What cannot be read is left out.
func linkWheels(dir, cache, seen string) {
	_ = fs.WalkDir(os.DirFS(cache), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if wheel := wheelName(filepath.Join(cache, name)); wheel != "" {
				_ = os.Symlink(filepath.Join(seen, name), filepath.Join(dir, wheel))
			}
		}
		return nil
	})
}

// wheelName returns the name that a wheel's own contents give it, or "" for any other file.
// Before version 23.3 pip stores the HTTP headers around it, which a reader of zip files passes over.
func wheelName(file string) string {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return ""
	}
	defer archive.Close() //nolint:errcheck // only read
	for _, member := range archive.File {
		release, isInfo := strings.CutSuffix(member.Name, ".dist-info/WHEEL")
		at := strings.LastIndexByte(release, '-')
		if !isInfo || at < 0 || path.Dir(release) != "." || member.UncompressedSize64 > 1<<16 {
			continue
		}
		info, _ := fs.ReadFile(archive, member.Name) // then it has no tags
		var tags [3][]string                         // Pythons, ABIs and platforms
		for _, tag := range regexp.MustCompile(`(?m)^Tag: *([\w.]+)-([\w.]+)-([\w.]+)`).FindAllStringSubmatch(string(info), -1) {
			for i := range tags {
				tags[i] = append(tags[i], tag[i+1])
			}
		}
		set := func(i int) string { return strings.Join(slices.Compact(slices.Sorted(slices.Values(tags[i]))), ".") }
		if len(tags[0]) > 0 {
			return fmt.Sprintf("%s%s-%s-%s-%s.whl", strings.ReplaceAll(release[:at], "-", "_"), release[at:], set(0), set(1), set(2))
		}
	}
	return ""
}

// findLinks returns the value of PIP_FIND_LINKS that adds the wheels to the user's own.
func (v *view) findLinks(users string) string {
	for name, text := range v.host.settings {
		if m := regexp.MustCompile(`(?m)^find[-_]links *=(.*(?:\n[ \t].*)*)`).FindStringSubmatch(text); m != nil && users == "" && path.Base(name) == "pip.conf" {
			users = m[1] // the variable would replace it
		}
	}
	return strings.Join(append(strings.Fields(users), v.wheels...), " ")
}
