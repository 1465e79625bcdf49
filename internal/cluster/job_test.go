package cluster

import (
	"fmt"
	"strings"
	"testing"

	"swarm/internal/thread"
	"swarm/protocol/event"
)

// onlyJob returns the one job that is under way.
func (r *testRun) onlyJob() *job {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.jobs {
		return j
	}
	r.t.Fatal("no job is under way")
	return nil
}

func TestAJobThatIsHandedBackTooOftenFails(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	wait := r.start(t.Context(), agentTask())
	var j *job
	for range maxLeases {
		p := r.puppet()
		j = r.onlyJob()
		if got := j.currentState(); got != leased {
			t.Fatalf("after a claim the job is %s", got)
		}
		p.ends(event.ThreadCancelled, "")
	}
	out, err := wait()
	must(t, err)
	if j.currentState() != finished || out.Status != event.ThreadFailed || !strings.Contains(out.Error, fmt.Sprint(maxLeases, " workers")) {
		t.Errorf("the job is %s, with %+v", j.currentState(), out)
	}
	if states, ends := logged[*event.RemoteState](r.log), logged[*event.RemoteEnded](r.log); len(states) != 2*maxLeases || len(ends) != 1 {
		t.Errorf("the log has %d states and %d ends", len(states), len(ends))
	}
}

func TestAJobCutOffFromItsWorkerIsSuspendedForAResume(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	wait := r.start(t.Context(), agentTask())
	p := r.puppet()
	j := r.onlyJob()
	r.conn.Close()
	if _, err := wait(); err == nil || j.currentState() != suspended {
		t.Fatalf("the job is %s, with the error %v", j.currentState(), err)
	}
	r.attempt()
	must(t, r.conn.nc.Flush())
	if got := r.onlyJob().currentState(); got != leased {
		t.Fatalf("the resumed job is %s", got)
	}
	p.ends(event.ThreadDone, p.commit("new.txt", p.base))
	out, err := r.start(t.Context(), agentTask())()
	must(t, err)
	if got := r.dir.Git("diff", "--name-only", "HEAD", out.Commit); out.Status != event.ThreadDone || got != "new.txt" {
		t.Errorf("it ended as %s, and changed %q", out.Status, got)
	}
}

func TestAnEndedJobStaysEnded(t *testing.T) {
	t.Parallel()
	r := newTestRun(t)
	j := r.newJob(event.RemoteQueued{Job: "j"}, "t1", r.host(""), queued)
	j.end(finished, thread.Outcome{Status: event.ThreadDone}, nil)
	before := len(r.log.events)

	j.giveUp(errGone)
	if got := j.admit(call{Lease: "late"}, true); got != gone || j.outcome.Status != event.ThreadDone || len(r.log.events) != before {
		t.Errorf("a late claim was %s; the outcome is %+v, after %d events", got, j.outcome, len(r.log.events))
	}
}
