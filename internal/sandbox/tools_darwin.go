package sandbox

// Where tools keep things on macOS and not elsewhere.
const (
	userCaches   = "Library/Caches"
	yarnCache    = "Library/Caches/Yarn"
	pnpmHome     = "Library/pnpm"
	pnpmSettings = "Library/Preferences/pnpm"
)
