package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Address says how to reach a server. URL may hold a token, so no message quotes it.
type Address struct {
	URL string
	// Creds is a NATS credentials file. CA, Cert and Key are PEM files.
	Creds, CA, Cert, Key string
}

// parse returns the servers without their secret, and the options that carry it.
// The secret is cut off by hand: a URL parser would quote it in an error, or
// take one that holds a slash for the host.
func (a Address) parse() (servers []string, options []nats.Option, err error) {
	for server := range strings.SplitSeq(a.URL, ",") {
		scheme, host, found := strings.Cut(strings.TrimSpace(server), "://")
		if !found {
			scheme, host = "nats", scheme
		}
		if at := strings.LastIndex(host, "@"); at >= 0 {
			options, host = []nats.Option{login(host[:at])}, host[at+1:]
		} else if options == nil && strings.Contains(a.URL, "@") {
			return nil, nil, errors.New("the cluster's token holds a comma: write that as %2C")
		}
		parsed, err := url.Parse(scheme + "://" + host)
		if err != nil || parsed.Hostname() == "" || !strings.Contains(" nats tls ws wss ", " "+scheme+" ") {
			return nil, nil, errors.New("the cluster's URL must look like nats://TOKEN@host:4222, or begin with tls://")
		}
		servers = append(servers, parsed.String())
	}
	if a.Creds != "" {
		options = append(options, nats.UserCredentials(a.Creds))
	}
	if a.CA != "" {
		options = append(options, nats.RootCAs(a.CA))
	}
	if a.Cert != "" || a.Key != "" {
		options = append(options, nats.ClientCert(cmp.Or(a.Cert, a.Key), cmp.Or(a.Key, a.Cert)))
	}
	return servers, options, nil
}

func login(secret string) nats.Option {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	if user, password, found := strings.Cut(secret, ":"); found {
		return nats.UserInfo(unescape(user), unescape(password))
	}
	return nats.Token(unescape(secret))
}

// Conn is a connection to the server that reconnects by itself.
type Conn struct {
	// Server is its URL without the secret.
	Server string

	nc *nats.Conn
	js jetstream.JetStream
	// open ends, with the reason, once the connection is lost for good.
	open context.Context
	shut context.CancelCauseFunc

	session atomic.Pointer[session]
}

// session is the time from one connect to the next disconnect.
type session struct {
	context.Context
	end   context.CancelFunc
	began time.Time
}

var errOffline = errors.New("the connection to the cluster is down")

// Connect reaches the server, and checks that it is fit for use.
func Connect(ctx context.Context, address Address) (*Conn, error) {
	servers, options, err := address.parse()
	if err != nil {
		return nil, err
	}
	c := &Conn{Server: strings.Join(servers, ",")}
	c.open, c.shut = context.WithCancelCause(context.Background())
	c.beginSession()
	c.nc, err = nats.Connect(c.Server, append(options,
		nats.Name("swarm"), nats.Timeout(silenceLimit), nats.PingInterval(silenceLimit),
		nats.MaxReconnects(-1), nats.ReconnectWait(retryDelay),
		nats.ReconnectBufSize(-1), // every sender tries again by itself
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.current().end() }),
		nats.ReconnectHandler(c.reconnected),
		nats.ClosedHandler(func(nc *nats.Conn) {
			c.shut(fmt.Errorf("the cluster at %s closed the connection: %w", c.Server, cmp.Or(nc.LastError(), nats.ErrConnectionClosed)))
		}),
	)...)
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("the cluster at %s refused the login. Check the token in nats://TOKEN@host:4222, or --cluster-creds", c.Server)
	case err != nil:
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w. A server is started with: nats-server -js --auth TOKEN", c.Server, err)
	}
	if err := c.prepare(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) prepare(ctx context.Context) (err error) {
	if err := checkGuarded(c.nc.AuthRequired(), c.nc.ConnectedAddr()); err != nil {
		return err
	}
	if c.js, err = jetstream.New(c.nc); err != nil {
		return err
	}
	err = c.try(ctx, func(ctx *exchangeContext) error {
		_, err := c.js.AccountInfo(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot use JetStream on %s: %w. Start the server with -js", c.Server, err)
	}
	return nil
}

// checkGuarded refuses a server that anyone on the network could use.
func checkGuarded(needsLogin bool, addr string) error {
	if at, err := netip.ParseAddrPort(addr); needsLogin || err == nil && at.Addr().IsLoopback() {
		return nil
	}
	return fmt.Errorf("refusing the server at %s: it needs no authentication and is not on loopback, "+
		"so anyone who reaches it could read your code and run commands on your workers. Start it with: nats-server -js --auth TOKEN", addr)
}

func (c *Conn) reconnected(nc *nats.Conn) {
	addr := nc.ConnectedAddr()
	if addr == "" { // lost again already
		return
	}
	if err := checkGuarded(nc.AuthRequired(), addr); err != nil {
		c.shut(err)
		nc.Close()
		return
	}
	c.beginSession()
}

func (c *Conn) beginSession() {
	s := &session{began: time.Now()}
	s.Context, s.end = context.WithCancel(c.open)
	c.session.Store(s)
}

func (c *Conn) current() *session { return c.session.Load() }
func (c *Conn) online() bool      { return c.current().Err() == nil }

// announceOutage calls say if the connection has been lost or has come back
// since its caller last looked. It returns whether the connection is down now.
func (c *Conn) announceOutage(wasOffline bool, where string, say func(string, ...any)) bool {
	offline := !c.online()
	if offline && !wasOffline {
		say("lost the connection to %s: waiting for it to come back", where)
	} else if !offline && wasOffline {
		say("the cluster is back")
	}
	return offline
}

// Close sends what is buffered and hangs up.
func (c *Conn) Close() { c.nc.Close() }

// exchangeContext is the context of one exchange with the server. It ends when
// the connection does, or when no data has moved for stallLimit. It has no fixed
// deadline, since a large object may take any time at all.
type exchangeContext struct {
	context.Context
	stall *time.Timer
}

const (
	stallLimit = 30 * time.Second
	maxStalls  = 20
)

// Deadline is always a little ahead. Without one nats.go gives a whole transfer
// five seconds, and it looks at Done only when a read meets the deadline.
func (*exchangeContext) Deadline() (time.Time, bool) { return time.Now().Add(longPoll), true }

// Write counts as progress.
func (w *exchangeContext) Write(p []byte) (int, error) {
	w.stall.Reset(stallLimit)
	return len(p), nil
}

// try makes one exchange with the server.
func (c *Conn) try(ctx context.Context, exchange func(*exchangeContext) error) error {
	s := c.current()
	if s.Err() != nil {
		return errOffline
	}
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s, func() { cancel(errOffline) })()
	w := &exchangeContext{inner, time.AfterFunc(stallLimit, func() { cancel(nats.ErrTimeout) })}
	defer w.stall.Stop()
	err := exchange(w)
	if err != nil && inner.Err() != nil {
		return context.Cause(inner)
	}
	return err
}

// retry repeats an exchange until it works. It waits through any outage. It gives up
// only if a connected server keeps refusing, or has not answered for many minutes.
func (c *Conn) retry(ctx context.Context, exchange func(*exchangeContext) error) error {
	for refusals, stalls := 0, 0; ; {
		err := c.try(ctx, exchange)
		switch {
		case err == nil || isMissing(err) || errors.Is(err, errTooLarge):
			return err
		case c.open.Err() != nil:
			return context.Cause(c.open)
		case errors.Is(err, errOffline):
			refusals, stalls = 0, 0
		case errors.Is(err, nats.ErrTimeout):
			stalls++
		default:
			refusals++
		}
		if refusals > int(stallLimit/retryDelay) || stalls > maxStalls {
			return fmt.Errorf("the cluster at %s: %w", c.Server, err)
		}
		if err := sleep(ctx, retryDelay); err != nil {
			return err
		}
	}
}

func isMissing(err error) bool {
	return errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrMsgNotFound)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// queue is the work queue that all runs and workers share.
type queue struct {
	jetstream.Stream
	orders jetstream.Consumer
}

// openQueue makes the queue if it is not there. One that is there stays as its operator set it.
func (c *Conn) openQueue(ctx context.Context) (q queue, err error) {
	err = c.retry(ctx, func(ctx *exchangeContext) (err error) {
		if q.Stream, err = c.js.Stream(ctx, queueStream); errors.Is(err, jetstream.ErrStreamNotFound) {
			err = c.createFitted(ctx, queueSize, func(s shape) (err error) {
				q.Stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
					Name: queueStream, Subjects: []string{orderPrefix + ">"}, Retention: jetstream.WorkQueuePolicy,
					MaxMsgsPerSubject: 1,                                                               // offering a job again replaces its order
					Replicas:          s.replicas, MaxBytes: s.maxBytes, Discard: jetstream.DiscardNew, // a full queue drops no order
				})
				return err
			})
		}
		if err != nil {
			return err
		}
		if q.orders, err = q.Consumer(ctx, queueConsumer); errors.Is(err, jetstream.ErrConsumerNotFound) {
			q.orders, err = q.CreateConsumer(ctx, jetstream.ConsumerConfig{
				Durable: queueConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: -1, MaxWaiting: 1 << 16,
			})
		}
		return err
	})
	return q, err
}

// signal wakes whoever waits on c, which has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
