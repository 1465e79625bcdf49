package eval_test

import (
	"io"
	"testing"

	"swarm/runtime/eval"
)

// BenchmarkCell times a cell from source to end, in a session that has a text of 60,000 words.
func BenchmarkCell(b *testing.B) {
	const setup = `text := strings.Repeat("the quick brown fox jumps over the lazy dog again\n", 6000)
counts := map[string]int{}
type entry struct{ word string; count int }
func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
func count(w string) { counts[w]++ }`
	for _, test := range []struct{ name, code string }{
		{"print", `fmt.Println(len(text))`},
		{"scanner", `for s := bufio.NewScanner(strings.NewReader(text)); s.Scan(); { for _, w := range strings.Fields(s.Text()) { counts[w]++ } }`},
		{"scanwords", `s := bufio.NewScanner(strings.NewReader(text)); s.Split(bufio.ScanWords); for s.Scan() { counts[s.Text()]++ }`},
		{"lines", `n := 0; for line := range strings.Lines(text) { n += len(strings.Fields(line)) }`},
		{"fieldsseq", `for line := range strings.Lines(text) { for w := range strings.FieldsSeq(line) { counts[w]++ } }`},
		{"tolower", `for _, w := range strings.Fields(text) { counts[strings.ToLower(w)]++ }`},
		{"function", `for _, w := range strings.Fields(text) { count(w) }`},
		{"bytes", `n := 0; for i := 0; i < len(text); i++ { if text[i] == ' ' { n++ } }`},
		{"recursion", `fib(20)`},
		{"structs", `var all []entry; for i := range 5000 { all = append(all, entry{"w", i * 7919 % 5000}) }
sort.Slice(all, func(i, j int) bool { return all[i].count < all[j].count })`},
	} {
		b.Run(test.name, func(b *testing.B) {
			session := eval.NewSession(io.Discard, io.Discard)
			run := func(code string) {
				unit, err := session.Compile("cell", []byte(code))
				if err == nil {
					err = unit.Start(nil).Wait()
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			run(setup)
			for b.Loop() {
				run(test.code)
			}
		})
	}
}

func BenchmarkCheck(b *testing.B) {
	source := []byte(read(b, "testdata/programs/plan_threads_waitgroup_go.go"))
	for b.Loop() {
		if err := eval.Check("plan.go", source); err != nil {
			b.Fatal(err)
		}
	}
}
