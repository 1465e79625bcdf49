package orchestrator

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
)

// A key names a call in every attempt at a run: a digest of its whole request,
// and which occurrence of that request it is. Position would not do, because
// goroutines reorder calls.
type key struct {
	digest     string
	occurrence int
}

func (k key) String() string { return k.digest + "-" + strconv.Itoa(k.occurrence) }

// digest hashes a list of strings so that no other list gives the same.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}

// keys counts the occurrences of each digest.
type keys map[string]occurrences

type occurrences struct {
	count int
	freed []int
}

func (ks keys) take(digest string) key {
	o := ks[digest]
	k := key{digest, o.count + 1}
	if len(o.freed) > 0 {
		k.occurrence, o.freed = o.freed[0], o.freed[1:]
	} else {
		o.count++
	}
	ks[digest] = o
	return k
}

// free hands a failed call's key to the next such request, which is the plan
// trying again. A resume then finds the answer at the first try.
func (ks keys) free(k key) {
	o := ks[k.digest]
	o.freed = append(o.freed, k.occurrence)
	slices.Sort(o.freed)
	ks[k.digest] = o
}
