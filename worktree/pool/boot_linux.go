package pool

import (
	"os"
	"strings"
)

// bootID changes when the machine starts. It is "" where the system does not say.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
