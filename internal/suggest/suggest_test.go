package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"budget", "verify", "jobs", "llm_jobs", "Threads", "Thread", "x"}
	for name, want := range map[string]string{
		"budgte": "budget", "verfy": "verify", "jbos": "jobs", "llm-jobs": "llm_jobs",
		"threads": "Threads", "banana": "", "y": "",
	} {
		if got := Nearest(name, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
