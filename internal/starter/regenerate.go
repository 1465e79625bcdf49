package starter

import (
	"fmt"
	"io/fs"
)

// regenerateTable returns the lines of [regenerate] for the lock files at the root, or an example as a comment.
func regenerateTable(repo fs.FS) string {
	yarn := "yarn install"
	if exists(repo, ".yarnrc.yml") {
		yarn += " --mode update-lockfile"
	}
	lines := ""
	for _, lock := range [][2]string{
		{"go.sum", "go mod tidy"},
		{"Cargo.lock", "cargo update --workspace"},
		{"package-lock.json", "npm install --package-lock-only"},
		{"pnpm-lock.yaml", "pnpm install --lockfile-only --no-frozen-lockfile"},
		{"yarn.lock", yarn},
		{"bun.lock", "bun install --lockfile-only"},
		{"uv.lock", "uv lock"},
		{"poetry.lock", "poetry lock"},
	} {
		if exists(repo, lock[0]) || lock[0] == "go.sum" && exists(repo, "go.mod") {
			lines += fmt.Sprintf("\n%q = %q", lock[0], lock[1])
		}
	}
	if lines == "" {
		return "# [regenerate]\n# \"go.sum\" = \"go mod tidy\""
	}
	return "[regenerate]" + lines
}
