package schedule

import (
	"slices"
	"strconv"
)

// keys counts the occurrences of each request in an attempt, by its digest.
type keys map[string]occurrences

type occurrences struct {
	count int
	freed []int
}

// take returns which occurrence of a request this is.
func (ks keys) take(digest string) (n int) {
	o := ks[digest]
	if len(o.freed) > 0 {
		n, o.freed = o.freed[0], o.freed[1:]
	} else {
		o.count++
		n = o.count
	}
	ks[digest] = o
	return n
}

// free hands a failed call's occurrence to the next such request, which is the
// plan trying again. A resume then finds the answer at the first try.
func (ks keys) free(digest string, n int) {
	o := ks[digest]
	o.freed = append(o.freed, n)
	slices.Sort(o.freed)
	ks[digest] = o
}

// Key names the nth occurrence of a request, from 1, in every attempt.
func Key(digest string, n int) string { return digest + "-" + strconv.Itoa(n) }
