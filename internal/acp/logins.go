package acp

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/config"
	"swarm/internal/login"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/protocol/event"
)

// RecoverCommand is the hidden command that calls login.Recover with its argument.
const RecoverCommand = "recover-logins"

func newKeeper() (*login.Keeper, error) {
	dirs, err := config.FindDirs(os.Getenv)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(dirs.State, "logins")
	self, err := os.Executable()
	return &login.Keeper{Dir: dir, Guard: []string{self, RecoverCommand, dir}}, err
}

// login adds a preset's login files.
func (l *launch) login(dir, inHome string, names ...string) {
	for _, name := range names {
		if exists(filepath.Join(dir, name)) {
			l.logins = append(l.logins, login.File{Path: filepath.Join(dir, name), InHome: filepath.Join(inHome, name), TokensOnly: true})
		}
	}
}

// outsideHome is the folder in the agent's home for the state files that lie outside the user's.
const outsideHome = ".swarm-state"

func placeInHome(path string) string {
	if name, err := filepath.Rel(os.Getenv("HOME"), path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return filepath.Join(outsideHome, path)
}

// state adds a file or a folder that the user's config lets the agent write.
func (l *launch) state(path string, info fs.FileInfo) {
	place := placeInHome(path)
	l.logins = slices.DeleteFunc(l.logins, func(f login.File) bool { return policy.Within(f.InHome, place) })
	inFolder := slices.ContainsFunc(l.command.Shares, func(s sandbox.Share) bool { return s.Writable && policy.Within(path, s.Path) })
	// The sandbox keeps its build caches at .cache, which would hide a copy.
	if info.Mode().IsRegular() && !inFolder && !policy.Within(place, ".cache") {
		l.logins = append(l.logins, login.File{Path: path, InHome: place})
		return
	}
	l.command.Shares = append(l.command.Shares, sandbox.Share{Path: path, Writable: true})
	for _, file := range login.Find(path) { // threads still race for these
		l.logins = append(l.logins, login.File{Path: file})
	}
}

// lendLogin gives the agent a home that holds its login.
func (s *session) lendLogin() (*login.Loan, error) {
	keeper, err := s.agents.keeper()
	if err != nil {
		return nil, err
	}
	if err := login.Recover(keeper.Dir); err != nil {
		s.job.Events.Emit(&event.Notice{Text: err.Error()})
	}
	level, err := s.agents.Sandbox.Level(s.ctx)
	if err != nil {
		return nil, err
	}
	loan, err := keeper.Lend(s.launch.logins, level != sandbox.Off)
	if err != nil || loan.Home == "" {
		return loan, err
	}
	s.launch.command.Home = loan.Home
	home := loan.Home // as the agent sees it
	if level == sandbox.Namespaces {
		home = os.Getenv("HOME")
	}
	for _, f := range s.launch.logins {
		if f.InHome == "" {
			continue
		}
		s.launch.uncover(f.Path)
		if !f.TokensOnly {
			s.launch.showState(f)
		}
		if !f.TokensOnly && loan.Copied(f) {
			s.launch.redirect(f.Path, home)
			s.launch.redirect(filepath.Dir(f.Path), home)
		}
	}
	return loan, nil
}

// uncover shows what is beside path in place of any read-only folder that holds it, which would hide the copy.
func (l *launch) uncover(path string) {
	for {
		i := slices.IndexFunc(l.command.Shares, func(s sandbox.Share) bool { return !s.Writable && s.InHome == "" && policy.Within(path, s.Path) })
		if i < 0 {
			return
		}
		folder := l.command.Shares[i].Path
		l.command.Shares = slices.Delete(l.command.Shares, i, i+1)
		entries, _ := os.ReadDir(folder) // path itself has none
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 { // a link may lead to what the user has not named
				l.command.Shares = append(l.command.Shares, sandbox.Share{Path: filepath.Join(folder, entry.Name())})
			}
		}
	}
}

// showState lets the agent write the user's file itself, through a link or by its absolute path.
func (l *launch) showState(f login.File) {
	l.command.Shares = append(l.command.Shares, sandbox.Share{Path: f.Path, InHome: f.LinkTarget(), Writable: true})
	if policy.Within(f.InHome, outsideHome) {
		l.command.Shares = append(l.command.Shares, sandbox.Share{Path: f.Path, Writable: true})
	}
}

// redirect changes each argument or variable that is path, so that it leads into the agent's home.
// What else the agent may see below path is shown there too.
func (l *launch) redirect(path, home string) {
	place, changed := placeInHome(path), false
	for _, words := range [][]string{l.command.Argv, l.command.Env} {
		for i, word := range words {
			if name, ok := strings.CutSuffix(word, path); ok && (name == "" || strings.HasSuffix(name, "=")) {
				words[i], changed = name+filepath.Join(home, place), true
			}
		}
	}
	for _, s := range l.command.Shares {
		s.InHome = cmp.Or(s.InHome, placeInHome(s.Path))
		lent := slices.ContainsFunc(l.logins, func(f login.File) bool { return f.InHome == s.InHome })
		if changed && !lent && policy.Within(place, outsideHome) && policy.Within(s.InHome, place) && !slices.Contains(l.command.Shares, s) {
			l.command.Shares = append(l.command.Shares, s)
		}
	}
}
