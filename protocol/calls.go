package protocol

import (
	"errors"
	"strconv"
	"sync"
)

// ErrClosed is the error of a call whose answer can no longer come.
var ErrClosed = errors.New("the host has closed the connection")

// Calls matches answers to the requests that are waiting for them.
type Calls struct {
	conn *Conn

	mu      sync.Mutex
	last    int
	waiting map[string]chan Response
	closed  bool
}

// NewCalls makes calls on conn. Whoever reads conn hands each Response to Deliver.
func NewCalls(conn *Conn) *Calls {
	return &Calls{conn: conn, waiting: map[string]chan Response{}}
}

// Start gives req an id and sends it. The channel yields the answer, or is
// closed without one once the connection has ended.
func (c *Calls) Start(req Request) (<-chan Response, error) {
	answer := make(chan Response, 1)
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil, ErrClosed
	}
	c.last++
	id := strconv.Itoa(c.last)
	c.waiting[id] = answer
	c.mu.Unlock()

	req.call().ID = id
	if err := c.conn.Send(req); err != nil {
		c.take(id)
		return nil, err
	}
	return answer, nil
}

// Deliver hands r to its call. An answer that nothing waits for is dropped.
func (c *Calls) Deliver(r Response) {
	if answer := c.take(r.answer().ID); answer != nil {
		answer <- r
	}
}

// Close fails every waiting call, and all later ones.
func (c *Calls) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, answer := range c.waiting {
		close(answer)
	}
	clear(c.waiting)
}

func (c *Calls) take(id string) chan Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}

// ErrorOf returns the error that an answer carries, or nil.
func ErrorOf(r Response) error {
	if message := r.answer().Error; message != "" {
		return errors.New(message)
	}
	return nil
}

// Address makes r the answer to request.
func Address(r Response, request Request) { r.answer().ID = request.call().ID }
