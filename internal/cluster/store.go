package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"swarm/protocol"
	"swarm/worktree"
)

const (
	maxMessage = 256 << 20
	// spilled begins the name of an object that holds a large message. The name is sent in its place.
	spilled = "message/"
)

var errTooLarge = fmt.Errorf("a message is over %d MB", maxMessage>>20)

// store is one run's object store.
type store struct {
	conn *Conn
	run  string
	// scratch is the folder for bundles on their way.
	scratch string
	opened  atomic.Pointer[jetstream.ObjectStore]
}

func (s *store) create(ctx context.Context) error {
	bucket := bucketPrefix + s.run
	return s.conn.retry(ctx, func(ctx *exchangeContext) error {
		stream, err := s.conn.js.Stream(ctx, "OBJ_"+bucket)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			err = s.conn.createFitted(ctx, storeSize, func(fit shape) error {
				_, err := s.conn.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, Replicas: fit.replicas, MaxBytes: fit.maxBytes})
				return err
			})
			if err == nil {
				stream, err = s.conn.js.Stream(ctx, "OBJ_"+bucket)
			}
		}
		if err != nil {
			return err
		}
		// A copy that lags would say that a new object is missing, so only the leader may answer.
		if config := stream.CachedInfo().Config; config.Replicas > 1 && config.AllowDirect {
			config.AllowDirect = false
			_, err = s.conn.js.UpdateStream(ctx, config)
		}
		return err
	})
}

func (s *store) with(ctx context.Context, use func(*exchangeContext, jetstream.ObjectStore) error) error {
	return s.conn.retry(ctx, func(ctx *exchangeContext) error {
		if s.opened.Load() == nil {
			bucket, err := s.conn.js.ObjectStore(ctx, bucketPrefix+s.run)
			if err != nil {
				return err
			}
			s.opened.Store(&bucket)
		}
		return use(ctx, *s.opened.Load())
	})
}

// note returns the note that an object was put with.
func (s *store) note(ctx context.Context, name string) (note string, err error) {
	err = s.with(ctx, func(ctx *exchangeContext, bucket jetstream.ObjectStore) error {
		info, err := bucket.GetInfo(ctx, name)
		if err == nil {
			note = info.Description
		}
		return err
	})
	return note, err
}

func (s *store) put(ctx context.Context, name, note string, content io.ReadSeeker) error {
	return s.with(ctx, func(ctx *exchangeContext, bucket jetstream.ObjectStore) error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		_, err := bucket.Put(ctx, jetstream.ObjectMeta{Name: name, Description: note}, io.TeeReader(content, ctx))
		return err
	})
}

// get copies an object to a writer, which it asks for anew on each try.
func (s *store) get(ctx context.Context, name string, to func(size uint64) (io.Writer, error)) error {
	return s.with(ctx, func(ctx *exchangeContext, bucket jetstream.ObjectStore) error {
		object, err := bucket.Get(ctx, name)
		if err != nil {
			return err
		}
		defer object.Close() //nolint:errcheck // only read
		info, err := object.Info()
		if err != nil {
			return err
		}
		w, err := to(info.Size)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.MultiWriter(w, ctx), object)
		return err
	})
}

func (s *store) read(ctx context.Context, name string) ([]byte, error) {
	var content bytes.Buffer
	err := s.get(ctx, name, func(size uint64) (io.Writer, error) {
		content.Reset()
		if size > maxMessage {
			return nil, errTooLarge
		}
		return &content, nil
	})
	return content.Bytes(), err
}

// encode makes a message of v. One that the server would not carry goes by way of the store.
func (s *store) encode(ctx context.Context, v any) ([]byte, error) {
	data, err := protocol.Marshal(v)
	switch {
	case err != nil || int64(len(data)) <= s.conn.nc.MaxPayload():
		return data, err
	case len(data) > maxMessage:
		return nil, errTooLarge
	}
	name := fmt.Sprintf("%s%x", spilled, sha256.Sum256(data))
	if _, err = s.note(ctx, name); isMissing(err) {
		err = s.put(ctx, name, "", bytes.NewReader(data))
	}
	return []byte(name), err
}

func (s *store) decode(ctx context.Context, data []byte, v any) (err error) {
	if bytes.HasPrefix(data, []byte(spilled)) {
		if data, err = s.read(ctx, string(data)); err != nil {
			return err
		}
	}
	return protocol.Unmarshal(data, v)
}

// spool returns a file with no name. A bundle passes through one, so that a
// broken transfer can start again and is never taken for a bad bundle.
func (s *store) spool() (*os.File, error) {
	if err := os.MkdirAll(s.scratch, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.scratch, "bundle")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// putBundle stores what commit adds to after, or with "" its whole history. after is the object's note.
func (s *store) putBundle(ctx context.Context, name string, repo *worktree.Repo, commit, after string) error {
	file, err := s.spool()
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // thrown away
	var have []string
	if after != "" {
		have = []string{after}
	}
	if err := repo.Bundles.WriteBundle(ctx, file, commit, have...); err != nil {
		return err
	}
	return s.put(ctx, name, after, file)
}

// getBundle brings commit into repo. With a base, the bundle is checked as one from a stranger.
func (s *store) getBundle(ctx context.Context, name string, repo *worktree.Repo, commit, base string) error {
	file, err := s.spool()
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // thrown away
	err = s.get(ctx, name, func(uint64) (io.Writer, error) { return io.NewOffsetWriter(file, 0), file.Truncate(0) })
	if err != nil {
		return err
	}
	tip, err := repo.Bundles.FetchBundle(ctx, file, base)
	if err == nil && tip != commit {
		err = fmt.Errorf("%w: it holds %s, not %q", worktree.ErrBadBundle, tip, commit)
	}
	return err
}

// removeRun deletes all that the server holds of a run.
func (c *Conn) removeRun(ctx context.Context, run string) error {
	return c.retry(ctx, func(ctx *exchangeContext) error {
		orders, err := c.js.Stream(ctx, queueStream)
		if err == nil {
			err = orders.Purge(ctx, jetstream.WithPurgeSubject(orderPrefix+run+".*"))
		}
		if err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
			err = c.js.DeleteObjectStore(ctx, bucketPrefix+run)
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
			return nil
		}
		return err
	})
}
