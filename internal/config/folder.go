package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/text"
)

// folderFlag names the folder of a second RepoFile, from the root. A run's log keeps it, so a resume reads the same file.
const folderFlag = "settings-folder"

// Here returns flags from [Given] as they must be kept, if they were typed in a subfolder of a checkout: --verify goes to that folder first.
func Here(flags []string) []string {
	_, folder := workingFolder()
	flags = slices.Clone(flags)
	for i, flag := range flags {
		if command, ok := strings.CutPrefix(flag, "--verify="); ok {
			flags[i] = "--verify=" + inFolder(folder, command)
		}
	}
	return flags
}

// Nearest returns the flag that makes a new run read the nearest RepoFile as well, if that is not the root's.
func Nearest() []string {
	root, folder := workingFolder()
	for ; folder != "."; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(root, folder, RepoFile)); err == nil {
			return []string{"--" + folderFlag + "=" + folder}
		}
	}
	return nil
}

// workingFolder returns the checkout that holds the working directory, and the way from one to the other.
func workingFolder() (root, folder string) {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	for root = dir; err == nil && root != "/"; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			folder, _ = filepath.Rel(root, dir)
			return root, folder
		}
	}
	return "", "."
}

// inFolder makes a command start in a folder. Setup and verify fail if any part does, so also if the folder is missing.
func inFolder(folder, command string) string {
	if folder == "." || strings.TrimSpace(command) == "" {
		return command
	}
	return "cd " + text.ShellWords("./"+folder) + "; " + command
}
