package cluster

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

// roster is what a run knows of the workers, from their answers to its roll calls.
type roster struct {
	conn *Conn

	mu sync.Mutex
	// The run has heard its own echo, without a break, from awake until echo.
	awake, echo time.Time
	seen        map[string]time.Time // by worker ID
	faults      map[skill]map[string]fault
}

// skill is what a job asks of a worker. The zero value is running a command.
type skill struct{ agent, model string }

type fault struct {
	err error
	at  time.Time
}

// echoed notes that the server has passed a message of the run's back to it.
func (r *roster) echoed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.echo) > beatEvery {
		r.awake = now
	}
	r.echo = now
	maps.DeleteFunc(r.seen, func(_ string, at time.Time) bool { return r.quietLocked(at) > silence })
}

func (r *roster) saw(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[id] = time.Now()
}

func (r *roster) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.seen)
}

// quiet is how long the run has listened since then. Time in which it or the
// server was offline, frozen or starved does not count against a worker.
func (r *roster) quiet(since time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.quietLocked(since)
}

func (r *roster) quietLocked(since time.Time) time.Duration {
	s := r.conn.current()
	if s.Err() != nil || time.Since(r.echo) > beatEvery {
		return 0
	}
	return min(time.Since(since), time.Since(s.began), time.Since(r.awake))
}

// bar keeps a worker from jobs that need a skill, and reports whether that is news.
func (r *roster) bar(worker who, s skill, reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.faults[s] == nil {
		r.faults[s] = map[string]fault{}
	}
	_, known := r.faults[s][worker.ID]
	if !known {
		r.faults[s][worker.ID] = fault{fmt.Errorf("on worker %s: %s", worker.Name, reason), time.Now()}
	}
	return !known
}

func (r *roster) barred(worker who, s skill) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, barred := r.faults[s][worker.ID]
	return barred
}

// hopeless returns a fault if there are workers, all lack the skill, and any
// other has had time to answer a roll call.
func (r *roster) hopeless(s skill) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.seen {
		f, barred := r.faults[s][id]
		if !barred || r.quietLocked(f.at) < beatEvery {
			return nil
		}
		err = f.err
	}
	return err
}
