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
	// The run sends itself an echo each second. They have come back, with no gap, from awake until echo.
	awake, echo time.Time
	seen        map[string]time.Time // by worker ID
	faults      map[exclusion]fault
}

// capability is what a job asks of a worker. The zero value is running a command.
type capability struct{ agent, model string }

// An exclusion keeps a worker from the jobs that need a capability which it has been found to lack.
type exclusion struct {
	workerID string
	lacks    capability
}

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
	maps.DeleteFunc(r.seen, func(_ string, at time.Time) bool { return r.quietLocked(at) > silenceLimit })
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

// quiet is how long a worker has been silent, given when it was last heard.
// Time in which the run or the server was offline, frozen or starved does not count.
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

// exclude reports whether the exclusion is new.
func (r *roster) exclude(worker workerInfo, lacks capability, reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.faults[exclusion{worker.ID, lacks}]
	if !known {
		r.faults[exclusion{worker.ID, lacks}] = fault{fmt.Errorf("on worker %s: %s", worker.Name, reason), time.Now()}
	}
	return !known
}

func (r *roster) excluded(worker workerInfo, needed capability) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.faults[exclusion{worker.ID, needed}].err != nil
}

// noneCan returns one worker's fault if there are workers, all lack the
// capability, and any other has had time to answer a roll call.
func (r *roster) noneCan(needed capability) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.seen {
		f, excluded := r.faults[exclusion{id, needed}]
		if !excluded || r.quietLocked(f.at) < beatEvery {
			return nil
		}
		err = f.err
	}
	return err
}
