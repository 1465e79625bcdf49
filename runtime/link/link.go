// Package link joins package swarm, whose functions take no receiver, to the one
// host that a plan's process has.
package link

import (
	"fmt"
	"sync/atomic"

	"swarm/protocol"
)

// Host is the other end of the protocol, as a plan sees it.
type Host interface {
	Context() string
	Args() []string
	// Start sends a request, and returns the function that waits for its answer.
	// It sends nothing if the host has not announced every needed feature.
	Start(request protocol.Request, needs ...protocol.Feature) func() (protocol.Response, error)
	Final(value string)
	// Fail ends the run. It does not return.
	Fail(err error)
}

var attached atomic.Pointer[Host]

// Attach makes host the process's host.
func Attach(host Host) { attached.Store(&host) }

// Current returns the process's host.
func Current() Host {
	host := attached.Load()
	if host == nil {
		panic(`a plan has no host under "go run": start it with "swarm run"`)
	}
	return *host
}

// Start sends a request whose answer is an R, and returns the function that waits for it.
func Start[R protocol.Response](request protocol.Request, needs ...protocol.Feature) func() (R, error) {
	wait := Current().Start(request, needs...)
	return func() (answer R, err error) {
		response, err := wait()
		if err != nil {
			return answer, err
		}
		answer, ok := response.(R)
		if !ok {
			return answer, fmt.Errorf("the host answered %s with %s", request.Type(), response.Type())
		}
		return answer, protocol.ErrorOf(response)
	}
}
