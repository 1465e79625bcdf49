package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"

	"swarm/internal/config"
	"swarm/internal/sandbox"
)

func checkSandbox(ctx context.Context, settings config.Settings) Finding {
	box := sandbox.New(sandbox.Options{Off: settings.NoSandbox})
	level, err := box.Level(ctx)
	lacks := strings.Join(box.Lacks(), "\n- ")
	switch {
	case err != nil:
		return Finding{"sandbox", Broken, "none", err.Error()}
	case level == sandbox.Off:
		return Finding{"sandbox", Weak, "off: commands run with all of your own access", "remove no_sandbox from your config file"}
	case level == sandbox.Landlock:
		restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // only Ubuntu has it
		program, _ := os.Executable()                                                          // Linux always knows it
		return Finding{"sandbox", Weak, "landlock, because user namespaces are forbidden. Commands lack:\n- " + lacks,
			allowNamespaces(strings.TrimSpace(string(restricted)) == "1", program)}
	case lacks != "":
		return Finding{"sandbox", OK, string(level) + ". Commands lack:\n- " + lacks, ""}
	}
	return Finding{"sandbox", OK, string(level), ""}
}

// allowNamespaces says how to give program user namespaces.
func allowNamespaces(appArmor bool, program string) string {
	if !appArmor {
		return "for the full sandbox: sysctl user.max_user_namespaces=15000, or in Docker --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
	}
	// A path under the home folder would be printed with a ~, which AppArmor does not expand.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(program, home+"/") {
		program = "@{HOME}" + strings.TrimPrefix(program, home)
	}
	return fmt.Sprintf(`for the full sandbox, save this as /etc/apparmor.d/swarm, and run: sudo apparmor_parser -r /etc/apparmor.d/swarm
abi <abi/4.0>,
include <tunables/global>
profile swarm %q flags=(unconfined) {
  userns,
}`, program)
}
