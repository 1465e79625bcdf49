package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"sort"
	"strings"
)

type counts map[string]int

func (c counts) String() string  { return fmt.Sprint("counts of ", len(c)) }
func (c counts) add(word string) { c[word]++ }
func (c *counts) Reset()         { *c = counts{} }

// Keys and elements this large are stored by pointer.
type large map[[20]string][200]string

type tree map[string]tree

func (t tree) Error() string { return fmt.Sprint("tree of ", len(t)) }

type words []string

func (w words) Len() int           { return len(w) }
func (w words) Less(i, j int) bool { return w[i] < w[j] }
func (w words) Swap(i, j int)      { w[i], w[j] = w[j], w[i] }

type pipe chan int

func (p pipe) String() string { return fmt.Sprint("pipe with ", len(p)) }

type step func(int, ...string) string

func (s step) String() string { return s(1, "a", "b") }

type pair [2]*int

func (p pair) MarshalJSON() ([]byte, error) { return json.Marshal(*p[0] + *p[1]) }

type link *node

type node struct {
	words words
	next  link
	many  [300]*node
}

func (n *node) String() string { return strings.Join(n.words, "+") }

type resetter interface {
	fmt.Stringer
	Reset()
}

func main() {
	c := counts{}
	for i := range 100 {
		c.add(fmt.Sprint(i % 40))
	}
	delete(c, "7")
	fmt.Printf("%T %v %d\n", c, c, c["3"])
	var r resetter = &c
	r.Reset()
	fmt.Printf("%T %v\n", r, r)

	big := large{{19: "k"}: {199: "v"}}
	fmt.Printf("%T %s\n", big, big[[20]string{19: "k"}][199])

	var t tree
	fmt.Println(json.Unmarshal([]byte(`{"a":{"b":{}},"c":null}`), &t), len(t["a"]))
	found, ok := errors.AsType[tree](fmt.Errorf("wrapped: %w", t))
	fmt.Println(found, ok)

	w := append(words{"b", "c"}, "a")
	sort.Sort(w)
	fmt.Printf("%T %v\n", w, w)

	p := make(pipe, 2)
	p <- 4
	fmt.Printf("%T %v\n", p, p)
	fmt.Println(<-p)

	s := step(func(n int, rest ...string) string { return fmt.Sprint(n, rest) })
	fmt.Printf("%T %v\n", s, s)

	encoded, err := json.Marshal(map[string]pair{"sum": {new(1), new(2)}})
	fmt.Printf("%T %s %v\n", pair{}, encoded, err)

	var head link = &node{words: words{"z", "y"}}
	head = &node{next: head, many: [300]*node{299: head}}
	sort.Sort(head.next.words)
	fmt.Printf("%T %v\n", head, head.many[299])
}
