//go:build !darwin

package sandbox

// Where tools keep things that macOS has elsewhere.
const (
	userCaches   = ".cache"
	yarnCache    = ".cache/yarn"
	pnpmHome     = ".local/share/pnpm"
	pnpmSettings = ".config/pnpm"
)
