// Package worktree is all of git in swarm: reading files, a pool of working
// trees, commits, merges, and landing a result in the user's checkout. It
// knows nothing of plans, models or runs. Commits and trees are hex strings.
//
// # Who does what
//
// Objects are read in process through go-git, and through `git cat-file` where
// go-git cannot read them or would be slower. Trees and commits are written in
// process. The git program does everything that turns files into objects or
// back, so that line-end rules, filters and LFS apply, and every merge that is
// not provably trivial. [command.run] is the one place that starts it.
//
// # The pool
//
// A pooled worktree is a folder in swarm's cache that the user's repository
// knows nothing about. Its .git is a throw-away for the commands that run
// there; the host never reads it, and instead points git at the user's git dir
// and an index of its own. A manifest records every file's inode and change
// time, so one pass of stat calls finds all that a thread did, including what
// git cannot see. Committing and resetting then touch only those paths.
//
// Nothing in a worktree is trusted: the host's git runs no hook, enters no
// nested repository, and starts no filter from a thread's folder.
//
// # The user's checkout
//
// Only [Repo.Land], [Repo.Undo] and [Repo.Recover] change
// the user's files, index or branch. They share one procedure: take git's
// index lock, refuse if an edit of the user's is in the way, record the intent,
// write the files, move the branch, swap the index. Recover finishes or rolls
// back from any point in between.
package worktree
