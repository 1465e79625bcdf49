package llm

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"swarm/internal/awake"
)

const (
	// maxReplyBytes is far above what the output cap allows, and stops a server that never ends.
	maxReplyBytes = 256 << 20
	// drainTime is how long a finished stream may take to close before its connection is given up.
	drainTime = 200 * time.Millisecond
)

func newHTTPClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// The default keeps two idle connections a host, so each wave of calls would dial anew.
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 4096
	return &http.Client{Transport: transport}
}

// post sends one request and feeds the reply to dec. billable is false only
// when the provider cannot have charged: it never got the request, or refused it.
// begun is called once the reply has.
func (e *endpoint) post(parent context.Context, d Dialect, path string, body []byte, streaming bool, dec decoder, begun func()) (billable bool, err error) {
	patience := e.idleTimeout
	if !streaming {
		patience *= 2 // nothing comes until the whole reply is written
	}
	ctx, cancel := context.WithCancel(parent)
	var heard atomic.Bool
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	defer cancel()
	watchdog.Go(func() {
		defer cancel()
		awaitSilence(ctx, patience, &heard)
	})
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { sent.Store(true) }, // the next may come after the server has it all
		WroteRequest: func(info httptrace.WroteRequestInfo) { sent.Store(info.Err == nil) },
	})

	var res *http.Response
	err = e.api.Post(traced, path, body, &res, e.headerOptions(d)...)
	if res != nil {
		defer func() { _ = res.Body.Close() }() // it was only read
		if res.StatusCode >= http.StatusMultipleChoices {
			text, _ := io.ReadAll(io.LimitReader(res.Body, 1<<20)) // the status is reason enough without it
			return false, providerError(res.StatusCode, res.Header, text)
		}
	}
	if err == nil {
		reader := &watchedReader{io.LimitReader(res.Body, maxReplyBytes), func() { heard.Store(true); begun() }}
		if err = readReply(bufio.NewReader(reader), dec); err == nil {
			// A connection is reused only if its body was read to the end.
			defer time.AfterFunc(drainTime, cancel).Stop()
			_, _ = io.Copy(io.Discard, res.Body)
			return true, nil
		}
	}

	var failure *Error
	switch {
	case errors.As(err, &failure):
	case parent.Err() != nil:
		err = parent.Err()
	case ctx.Err() != nil:
		err = &Error{Kind: KindSilent, Message: fmt.Sprintf("timed out: the server sent nothing for %s (SWARM_IDLE_TIMEOUT)", patience)}
	default:
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // a URL can hold a key
		}
		err = &Error{Kind: KindUnavailable, Message: "the connection failed: " + err.Error(), lost: true}
	}
	return sent.Load() || res != nil, err
}

// awaitSilence returns when ctx ends, or once nothing has been heard for patience.
func awaitSilence(ctx context.Context, patience time.Duration, heard *atomic.Bool) {
	for silent := 0; silent < awake.Steps && ctx.Err() == nil; {
		if onTime := awake.Wait(ctx, patience/awake.Steps); heard.Swap(false) {
			silent = 0
		} else if onTime {
			silent++
		}
	}
}

// A watchedReader reports each sign of progress. Blank lines and comments are
// none: a gateway goes on sending them while its upstream hangs.
type watchedReader struct {
	io.Reader
	alive func()
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if got := bytes.TrimSpace(p[:n]); len(got) > 0 && (got[0] != ':' || bytes.Contains(got, []byte("data:"))) {
		r.alive()
	}
	return n, err
}

// readReply reads a stream or plain JSON, whichever came: servers send either,
// whatever was asked for and whatever their Content-Type says.
func readReply(r *bufio.Reader, dec decoder) error {
	first, _, err := r.ReadRune()
	for err == nil && strings.ContainsRune(" \t\r\n\ufeff", first) {
		first, _, err = r.ReadRune()
	}
	if err == nil {
		err = r.UnreadRune()
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case !strings.ContainsRune("{[<", first):
		return readEvents(r, dec)
	}
	body, err := io.ReadAll(r)
	switch {
	case err != nil:
		return err
	case first == '{':
		return dec.whole(body)
	case first == '[':
		return providerError(0, nil, body)
	}
	page, _ := errorText(body)
	return &Error{Kind: KindRefused, Message: "the server sent a web page, so check its URL: " + page}
}

// readEvents reads server-sent events. Unlike the SDK's reader, it keeps a last
// event that no blank line follows, and an "error:" field.
func readEvents(r *bufio.Reader, dec decoder) error {
	var name string
	var data []byte
	for {
		line, err := r.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		atEnd := err != nil
		line = bytes.TrimRight(line, "\r\n")
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch string(field) {
		case "event":
			name = string(bytes.TrimSpace(value))
		case "data":
			data = append(append(data, value...), '\n')
		case "error":
			return providerError(0, nil, value)
		}
		if len(line) > 0 && !atEnd {
			continue
		}
		data = bytes.TrimSpace(data)
		if name == "error" {
			return providerError(0, nil, data)
		} else if len(data) > 0 {
			if last, err := dec.event(data); last || err != nil {
				return err
			}
		}
		if atEnd {
			return nil
		}
		name, data = "", nil
	}
}

// malformed is the error for a reply that does not parse, as when it was cut in mid-line.
func malformed(err error) *Error {
	return &Error{Kind: KindUnfinished, Message: "the reply is not valid: " + err.Error()}
}
