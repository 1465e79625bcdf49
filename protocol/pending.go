package protocol

import (
	"errors"
	"strconv"
	"sync"
)

// ErrClosed is the error of a call whose answer can no longer come.
var ErrClosed = errors.New("the host has closed the connection")

// Pending matches answers to the requests that are waiting for them.
type Pending struct {
	conn *Conn

	mu      sync.Mutex
	last    int
	waiting map[string]chan Response
	closed  bool
}

// NewPending makes calls on conn. Whoever reads conn hands each Response to Deliver.
func NewPending(conn *Conn) *Pending {
	return &Pending{conn: conn, waiting: map[string]chan Response{}}
}

// Start gives req an id and sends it. The channel yields the answer, or is
// closed without one once the connection has ended.
func (p *Pending) Start(req Request) (<-chan Response, error) {
	answer := make(chan Response, 1)
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, ErrClosed
	}
	p.last++
	id := strconv.Itoa(p.last)
	p.waiting[id] = answer
	p.mu.Unlock()

	req.call().ID = id
	if err := p.conn.Send(req); err != nil {
		p.take(id)
		return nil, err
	}
	return answer, nil
}

// Deliver hands r to its call. An answer that nothing waits for is dropped.
func (p *Pending) Deliver(r Response) {
	if answer := p.take(r.answer().ID); answer != nil {
		answer <- r
	}
}

// Len counts the calls that have no answer yet.
func (p *Pending) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting)
}

// Close fails every waiting call, and all later ones.
func (p *Pending) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, answer := range p.waiting {
		close(answer)
	}
	clear(p.waiting)
}

func (p *Pending) take(id string) chan Response {
	p.mu.Lock()
	defer p.mu.Unlock()
	answer := p.waiting[id]
	delete(p.waiting, id)
	return answer
}

// AnswerOf returns the Answer that carries err, which may be nil.
func AnswerOf(err error) Answer {
	if err == nil {
		return Answer{}
	}
	return Answer{Error: err.Error()}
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
