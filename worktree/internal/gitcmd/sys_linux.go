package gitcmd

import "syscall"

// endWithParent keeps git from working on after swarm is killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
