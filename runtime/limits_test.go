package runtime_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"swarm/protocol"
	"swarm/runtime"
)

func program(imports, body string) string {
	source := "package main\nimport \"fmt\"\n"
	for path := range strings.FieldsSeq(imports) {
		source += "import \"" + path + "\"\n"
	}
	return source + "func main() {\nfmt.Println(\"started\")\n" + body + "\n}"
}

func TestRunawayProgramDiesWithItsCause(t *testing.T) {
	for name, test := range map[string]struct {
		code  string
		cause runtime.Cause
	}{
		"recursion":       {program("", "var f func(int) int; f = func(n int) int { return f(n+1) + 1 }; f(0)"), runtime.Recursion},
		"huge allocation": {program("", "fmt.Println(len(make([]byte, 64<<30)))"), runtime.Memory},
		"just too much":   {program("", "b := make([]byte, 2100<<20); for len(b) > 0 {}"), runtime.Memory},
		"growth":          {program("", "var all [][]byte; for { all = append(all, make([]byte, 8<<20)) }"), runtime.Memory},
		"goroutine flood": {program("", "for { go func() { select {} }() }"), runtime.Memory},
		"map writes": {program("", "m := map[int]int{}; for range 8 { go func() { for i := 0; ; i++ { m[i%100000] = i } }() }; select {}"),
			runtime.ConcurrentMap},
		"channel":     {program("", "make(chan int) <- 1"), runtime.Deadlock},
		"wait group":  {program("sync", "var wg sync.WaitGroup; wg.Add(2); go wg.Done(); wg.Wait()"), runtime.Deadlock},
		"dead timers": {program("context time", "_, stop := context.WithTimeout(context.Background(), time.Hour); stop(); time.After(time.Hour); time.AfterFunc(time.Hour, stop).Stop(); select {}"), runtime.Deadlock},
		"busy loop":   {program("", "for {}"), runtime.CPU},
		"output":      {program("strings", "for { fmt.Print(strings.Repeat(\"x\", 33<<20)) }"), runtime.Output},
		"bad unlock":  {program("sync", "var mu sync.Mutex; mu.Unlock()"), runtime.Crash},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := runtime.Options{}
			if test.cause == runtime.CPU {
				options.CPULimit = 300 * time.Millisecond
			}
			h := start(t, options, nil)
			_, err := h.Exec(t.Context(), "plan.go", test.code)
			death, ok := errors.AsType[*runtime.Death](err)
			if !ok || death.Cause != test.cause || len(err.Error()) > 200 || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v", err)
			}
			if printed := h.takePrinted(); !strings.HasPrefix(printed, "started\n") {
				t.Errorf("lost what it printed first: %.100q", printed)
			}
		})
	}
}

func TestCellSurvivesDeadlockAndTooMuchOutput(t *testing.T) {
	h := start(t, runtime.Options{}, nil)
	for code, cause := range map[string]runtime.Cause{
		"kept := 1; <-make(chan int)":                       runtime.Deadlock,
		`kept := 1; fmt.Print(strings.Repeat("x", 65<<20))`: runtime.Output,
	} {
		if done := h.exec(code, protocol.Panicked, ""); !strings.HasPrefix(done.Error, string(cause)) {
			t.Errorf("got %s", done.Error)
		}
		h.exec("fmt.Print(kept)", "", "1")
	}
}
