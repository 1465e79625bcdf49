package protocol

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Conn reads and writes messages. Any number of goroutines may Send; one may Receive.
type Conn struct {
	in    *bufio.Reader
	types Types[Message]

	mu  sync.Mutex
	out io.Writer
}

// NewConn returns a connection that reads r and writes w. Lines have no length limit.
func NewConn(r io.Reader, w io.Writer) *Conn {
	return &Conn{in: bufio.NewReaderSize(r, 64<<10), out: w, types: messageTypes()}
}

type header struct {
	Type string `json:"type"`
}

// Send writes m as one line.
func (c *Conn) Send(m Message) error {
	line, err := MarshalLine(header{m.Type()}, m)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", m.Type(), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = c.out.Write(line)
	return err
}

// Reply sends the answer to a request.
func (c *Conn) Reply(to Request, r Response) error {
	Address(r, to)
	return c.Send(r)
}

// Receive returns the next message of a known type, or io.EOF.
func (c *Conn) Receive() (Message, error) {
	for {
		line, err := c.in.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if m := c.decode(line); m != nil {
			return m, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// decode returns nil for a line that is to be skipped.
func (c *Conn) decode(line []byte) Message {
	var h header
	if Unmarshal(line, &h) != nil {
		return nil
	}
	m, ok := c.types.New(h.Type)
	if !ok {
		return nil
	}
	err := Unmarshal(line, m)
	if err == nil {
		return m
	}
	// Skipping an answer with a mistyped field would leave its call waiting for ever.
	r, ok := m.(Response)
	if !ok || Unmarshal(line, r.answer()) != nil {
		return nil
	}
	r.answer().Error = fmt.Sprintf("the host sent a malformed %s: %v", h.Type, err)
	return r
}
