package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"sort"
	"strings"
	"sync"
	"time"
)

type Severity int

func (s Severity) String() string               { return [...]string{"low", "high"}[s] }
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
func (s *Severity) UnmarshalText(b []byte) error {
	if string(b) == "high" {
		*s = 1
	}
	return nil
}

type byLength []string

func (b byLength) Len() int           { return len(b) }
func (b byLength) Less(i, j int) bool { return len(b[i]) < len(b[j]) }
func (b byLength) Swap(i, j int)      { b[i], b[j] = b[j], b[i] }

type descending struct{ sort.Interface }

func (d descending) Less(i, j int) bool { return d.Interface.Less(j, i) }

type set map[string]bool

func (s set) String() string { return fmt.Sprint("set of ", len(s)) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

type onePointer struct{ p *int }

func (o onePointer) GoString() string { return fmt.Sprint("one:", *o.p) }

type money struct{ units, cents int64 }

func (m money) Format(f fmt.State, verb rune) { fmt.Fprintf(f, "%c%d.%02d", verb, m.units, m.cents) }
func (m money) IsZero() bool                  { return m.units == 0 }

type many []error

func (m many) Error() string        { return fmt.Sprint(len(m), " errors") }
func (m many) Unwrap() []error      { return m }
func (m many) Is(target error) bool { return target == io.ErrClosedPipe }

type upper struct{ io.Reader }

func (u upper) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	copy(p, strings.ToUpper(string(p[:n])))
	return n, err
}

type counting struct{ n int64 }

func (c *counting) Int63() int64 { c.n += 1 << 40; return c.n }
func (c *counting) Seed(int64)   {}

type tagged struct{ context.Context }

func (tagged) Value(key any) any { return fmt.Sprint("value of ", key) }

type guarded struct {
	sync.RWMutex
	*strings.Builder
	time.Duration
}

type node struct{ name string }

func (n *node) String() string { return n.name }

type broken struct{}

func (broken) String() string { panic("no words") }

type day time.Time

func (d day) String() string { return time.Time(d).Format(time.DateOnly) }

func main() {
	levels := map[Severity][]Severity{}
	fmt.Println(json.Unmarshal([]byte(`{"high":["low","high"]}`), &levels), levels)
	encoded, err := json.Marshal(struct {
		Levels map[Severity][]Severity
		Price  money `json:",omitzero"`
		time.Month
	}{levels, money{0, 5}, time.May})
	fmt.Println(string(encoded), err)

	words := byLength{"ccc", "a", "bb"}
	sort.Sort(words)
	fmt.Println(words)
	sort.Stable(descending{words})
	fmt.Println(words)

	seven := 7
	fmt.Printf("%v %s %#v %d %v\n", set{"a": true}, &set{}, onePointer{&seven}, money{3, 4}, []any{&money{1, 0}})
	fmt.Fprintf(writerFunc(func(p []byte) (int, error) { return fmt.Printf("[%s]\n", p) }), "x=%d", 1)

	err = fmt.Errorf("run: %w", many{io.EOF, many{context.Canceled}})
	var m many
	fmt.Println(err, errors.Is(err, context.Canceled), errors.Is(err, io.ErrClosedPipe), errors.As(err, &m), len(m))
	var multi interface{ Unwrap() []error }
	fmt.Println(errors.As(errors.Join(io.EOF), &multi), multi.Unwrap())

	for lines := bufio.NewScanner(upper{strings.NewReader("a\nb")}); lines.Scan(); {
		fmt.Println(lines.Text())
	}
	fmt.Println(rand.New(&counting{}).Perm(4))
	ctx, cancel := context.WithCancel(tagged{context.Background()})
	cancel()
	fmt.Println(ctx.Value(1), ctx.Err())

	g := &guarded{Builder: &strings.Builder{}, Duration: time.Second}
	cond := sync.NewCond(g)
	cond.L.Lock()
	fmt.Fprint(g, "written")
	fmt.Println(g.TryRLock(), g.Builder.String(), g.Seconds(), g.Len())

	var missing *node
	fmt.Println(missing, node{"value"}, &node{"pointer"}, broken{}, day(time.Unix(86400, 0).UTC()))
	var wrong *json.UnmarshalTypeError
	if errors.As(json.Unmarshal([]byte(`{"N":"x"}`), &struct{ N onePointer }{}), &wrong) {
		fmt.Println(wrong, wrong.Type)
	}
}
