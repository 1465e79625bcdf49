// Package userns starts a process in a user namespace of its own, on Linux.
package userns
