// Package cluster runs threads on other machines, over NATS JetStream.
//
// A [Runner] is the run's side, a thread.Runner. A [Worker] runs each job with
// thread.Local, on a bare repository of its own. The server holds one work
// queue for everyone, and an object store for each run.
//
// # The path of a job
//
// The run puts the base commit in the store (ship.go) and an order in the queue
// (watch.go). The worker that gets the order (assignment.go) claims the job from
// the run, which makes it the holder of a lease (serve.go). From then on it sends
// heartbeats, or beats, to the queue and to the run. It also reports a numbered
// list of entries, which are events, settled model calls and at last the outcome
// (link.go, intake.go). Before each model call it asks the run's budget (holds.go).
//
// A job goes from unqueued to queued to leased to finished. A lost lease takes it
// back to unqueued. job.go has every state and transition.
//
// # When something dies
//
// The queue delivers an order at least once. It is the run that makes a job
// count exactly once, because it listens to one lease at a time and takes each
// entry once. So every message may be lost or repeated, and the sender just
// tries again.
//
//   - A worker stops beating. The queue hands the order to another, whose claim
//     ends the first lease and is answered with the steps and the checkpoint so far.
//   - The server restarts. Both sides wait, and neither counts that as silence.
//   - The run dies. Workers go on with all that needs no new model call, and park
//     the entries that are left in the store. The log says who held which job and
//     how many entries it has taken, so a resume picks up from there (restore.go).
//
// # Trust
//
// The run takes from a worker only an agent's kinds of event, and a tree: it
// checks the bundle and writes the commit itself. A worker gives a job only
// those grants that both it and the run have.
package cluster
