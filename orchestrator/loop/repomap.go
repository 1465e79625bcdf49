package loop

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	mapBytes     = 5_000
	mapRootFiles = 30 // a repository's top files say the most about it
	mapKinds     = 3
)

// repoMap describes any number of paths in about mapBytes. It names every file
// if that fits, and else counts them by folder, as deep as fits.
func repoMap(paths []string) string {
	for depth := range 2 {
		if lines := mapByFolder(paths, depth == 0, 1<<30); fits(lines) {
			return strings.Join(lines, "\n")
		}
	}
	lines := mapByFolder(paths, false, 1)
	for depth := 2; ; depth++ { // it ends, since the deepest map does not fit
		deeper := mapByFolder(paths, false, depth)
		if !fits(deeper) {
			break
		}
		lines = deeper
	}
	if fits(lines) {
		return strings.Join(lines, "\n")
	}
	shown := 0
	for fits(lines[:shown+1]) {
		shown++
	}
	return fmt.Sprintf("%s\n... and %d more folders", strings.Join(lines[:shown], "\n"), len(lines)-shown)
}

func fits(lines []string) bool {
	total := 0
	for _, line := range lines {
		if total += wireBytes(line + "\n"); total > mapBytes {
			return false
		}
	}
	return true
}

// mapByFolder gives a line to each folder down to depth. One at that depth stands for all below it.
func mapByFolder(paths []string, named bool, depth int) (lines []string) {
	folders := map[string][]string{}
	for _, p := range paths {
		parts := strings.Split(p, "/")
		folder := strings.Join(parts[:min(depth, len(parts)-1)], "/")
		folders[folder] = append(folders[folder], parts[len(parts)-1])
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		names, line := folders[folder], quoteOdd(cmp.Or(folder, ".")+"/")
		if named || folder == "" && len(names) <= mapRootFiles {
			for _, name := range names {
				line += " " + quoteOdd(name)
			}
		} else {
			line += " (" + kinds(names) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

// kinds counts files by extension, commonest first: "40 .go, 2 .md, 1 other".
func kinds(names []string) string {
	counts := map[string]int{}
	for _, name := range names {
		counts[path.Ext(name)]++
	}
	delete(counts, "")
	extensions := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
	})
	var parts []string
	others := len(names)
	for _, extension := range extensions[:min(len(extensions), mapKinds)] {
		parts = append(parts, fmt.Sprintf("%d %s", counts[extension], quoteOdd(extension)))
		others -= counts[extension]
	}
	if others > 0 {
		parts = append(parts, fmt.Sprintf("%d other", others))
	}
	return strings.Join(parts, ", ")
}

// quoteOdd quotes a name that would not read as one word.
func quoteOdd(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || r == '"' || r == unicode.ReplacementChar || !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}
