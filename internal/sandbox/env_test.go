package sandbox

import (
	"os/exec"
	"strings"
	"testing"
)

func TestDefaultGoProxyIsTheToolchains(t *testing.T) {
	t.Setenv("GOENV", "off")
	t.Setenv("GOPROXY", "")
	out, err := exec.Command("go", "env", "GOPROXY").Output()
	if want := strings.TrimSpace(string(out)); err != nil || defaultGoProxy() != want {
		t.Errorf("got %q, want %q (%v)", defaultGoProxy(), want, err)
	}
}
