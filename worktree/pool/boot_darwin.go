package pool

import "syscall"

// bootID changes when the machine starts. It is "" where the system does not say.
func bootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}
