package cluster

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"swarm/internal/budget"
	"swarm/internal/policy"
	"swarm/internal/thread"
	"swarm/protocol/event"
)

// The "1" in each name is the version of this protocol: releases that cannot
// work together do not see each other.
const (
	queueStream   = "SWARM1_JOBS"
	queueConsumer = "workers"
	bucketPrefix  = "swarm1-"
	orderPrefix   = "swarm1.jobs."   // RUN.JOB: orders, in the queue
	runPrefix     = "swarm1.run."    // RUN: calls from workers
	leasePrefix   = "swarm1.lease."  // LEASE: "beat now"
	rollSubject   = "swarm1.workers" // roll calls
)

const (
	beatEvery = 3 * time.Second
	// After silenceLimit without a beat the run lets another worker claim the job,
	// and after ackWait the queue hands the order to one.
	silenceLimit = 10 * time.Second
	ackWait      = 15 * time.Second
	// longPoll is how long the run holds a call before it answers "again".
	longPoll   = 5 * time.Second
	retryDelay = 200 * time.Millisecond
)

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// isName reports whether text from the other side is safe in a subject and a path.
func isName(text string) bool {
	return text != "" && len(text) <= 128 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// order is a job in the queue. It is all that a command needs, so one can
// start while the run is away.
type order struct {
	// Repo names the repository, so that runs on it share a build cache.
	Repo   string     `json:"repo"`
	Format string     `json:"format"`
	Job    thread.Job `json:"job"` // without Earlier and Partial
	Terms  terms      `json:"terms"`
}

// workerInfo identifies one worker process.
type workerInfo struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// rollCall is a run asking which workers there are, or saying that it has ended.
type rollCall struct {
	Run   string `json:"run"`
	Ended bool   `json:"ended,omitzero"`
}

// call is a worker's request to a run. With none of the optional fields, it is a beat.
type call struct {
	Job    string     `json:"job"`
	Lease  string     `json:"lease"`
	Worker workerInfo `json:"worker"`

	Claim bool `json:"claim,omitzero"`
	// First is the number of the first of the entries.
	First   int     `json:"first,omitzero"`
	Entries []entry `json:"entries,omitzero"`
	// ID numbers a Reserve or an Ask, so that a repeated one waits for the same answer.
	ID      int              `json:"id,omitzero"`
	Reserve *budget.Estimate `json:"reserve,omitzero"`
	Ask     *policy.Ask      `json:"ask,omitzero"`
}

// entry is one thing that happened in a job.
type entry struct {
	Event string `json:"event,omitzero"` // a line of the log
	// Closes is a Reserve or an Ask that is over, and Used what the model call used.
	// Used alone is what an outside agent spent after the budget had stopped it.
	Closes int         `json:"closes,omitzero"`
	Used   event.Usage `json:"used,omitzero"`
	// Stop is why the budget must admit no more calls.
	Stop string `json:"stop,omitzero"`

	// Outcome is the last entry. With Fault, the worker cannot run such jobs.
	Outcome *thread.Outcome `json:"outcome,omitzero"`
	Fault   string          `json:"fault,omitzero"`

	// Commit is the work as of this entry. Unless it is the base, its bundle is in the store.
	Commit string `json:"commit,omitzero"`
}

type verdict string

const (
	accepted verdict = "accepted"
	again    verdict = "again" // there is no answer yet
	later    verdict = "later" // not this worker, or not now: put the order back
	gone     verdict = "gone"  // the job has ended, or is another's
)

// reply answers a call.
type reply struct {
	Verdict verdict `json:"verdict"`
	// Cancel tells the worker to stop the job, and report its work so far.
	Cancel bool `json:"cancel,omitzero"`

	// To a claim.
	Terms   *terms             `json:"terms,omitzero"`
	Steps   []*event.AgentStep `json:"steps,omitzero"`
	Partial string             `json:"partial,omitzero"`

	// To a Reserve or an Ask.
	Answer   policy.Answer `json:"answer,omitzero"`
	Exceeded string        `json:"exceeded,omitzero"`
	Error    string        `json:"error,omitzero"`
	// UnknownPrice stands for budget.ErrUnknownPrice.
	UnknownPrice bool `json:"unknown_price,omitzero"`
}

func (r reply) refusal() error {
	switch {
	case r.UnknownPrice:
		return budget.ErrUnknownPrice
	case r.Exceeded != "":
		return &budget.ExceededError{Reason: r.Exceeded}
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}

// checkpoints returns the commits that an agent needs in order to go on.
func (r reply) checkpoints() (commits []string) {
	for i := len(r.Steps) - 1; i >= 0 && commits == nil; i-- {
		if commit := r.Steps[i].Commit; commit != "" {
			commits = []string{commit}
		}
	}
	if r.Partial != "" {
		commits = append(commits, r.Partial)
	}
	return commits
}

// The names of a run's objects.
func baseObject(commit string) string        { return "base/" + commit }
func workObject(lease, commit string) string { return "work/" + lease + "/" + commit }

// unclaimed stands for the lease of a worker that ran a job without reaching its run.
const unclaimed = ""

// parkedObject holds the last call of a worker that could not reach the run.
func parkedObject(job, lease string) string { return "parked/" + job + "/" + lease }
