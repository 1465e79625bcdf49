package worktree

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"golang.org/x/sync/errgroup"
)

// An object is a blob, tree or commit.
type object struct {
	kind string
	data []byte
}

// objectStore reads and writes a repository's objects.
type objectStore struct {
	repo *Repo
	// A go-git handle serves one goroutine at a time. nil is one not yet opened.
	handles     chan *filesystem.Storage
	compressors sync.Pool
	trees       treeCache
	roots       sync.Map // from a commit to its tree
	suitsGoGit  func() bool
}

func newObjectStore(r *Repo) *objectStore {
	s := &objectStore{repo: r, handles: make(chan *filesystem.Storage, min(runtime.GOMAXPROCS(0), 4))}
	for range cap(s.handles) {
		s.handles <- nil
	}
	s.suitsGoGit = sync.OnceValue(func() bool { return r.Format == "sha1" && packIndexSize(r.CommonDir) <= maxPackIndex })
	return s
}

// maxPackIndex is the pack index of about 600,000 objects. Each go-git handle
// reads all of it into memory, which beyond this costs more than starting git.
const maxPackIndex = 16 << 20

func packIndexSize(gitDir string) (total int64) {
	entries, _ := os.ReadDir(filepath.Join(gitDir, "objects", "pack")) // there may be no packs
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".idx" {
			total += info.Size()
		}
	}
	return total
}

func (s *objectStore) close() error {
	var errs []error
	for range cap(s.handles) {
		if handle := <-s.handles; handle != nil {
			errs = append(errs, handle.Close())
		}
		s.handles <- nil
	}
	return errors.Join(errs...)
}

// read returns one object.
func (s *objectStore) read(ctx context.Context, id string) (object, error) {
	var found object
	err := s.readAll(ctx, []string{id}, func(_ int, o object) error {
		found = object{o.kind, bytes.Clone(o.data)}
		return nil
	})
	return found, err
}

// readAll calls visit for each object, in any order. The data is valid only
// during the call, and visit must not read objects itself.
//
// What go-git cannot find goes to git: objects behind alternates, missing from
// a partial clone, or repacked since the handle opened. So does everything in a
// sha256 or a very large repository.
func (s *objectStore) readAll(ctx context.Context, ids []string, visit func(int, object) error) error {
	var handle *filesystem.Storage
	select {
	case handle = <-s.handles:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { s.handles <- handle }()
	if !s.suitsGoGit() {
		return s.stream(ctx, ids, visit)
	}
	if handle == nil {
		handle = filesystem.NewStorageWithOptions(osfs.New(s.repo.CommonDir), cache.NewObjectLRU(8*cache.MiByte),
			filesystem.Options{MaxOpenDescriptors: 16})
	}
	var missed []string
	var places []int
	for i, id := range ids {
		if o, err := readWithGoGit(handle, id); err != nil {
			missed, places = append(missed, id), append(places, i)
		} else if err := visit(i, o); err != nil {
			return err
		}
	}
	if len(missed) == 0 {
		return nil
	}
	if len(s.repo.ObjectDirs()) == 1 { // no alternates explain the miss, so the handle is stale
		_ = handle.Close() // only read
		handle = nil
	}
	return s.stream(ctx, missed, func(i int, o object) error { return visit(places[i], o) })
}

func readWithGoGit(handle *filesystem.Storage, id string) (object, error) {
	if !plumbing.IsHash(id) {
		return object{}, plumbing.ErrObjectNotFound
	}
	encoded, err := handle.EncodedObject(plumbing.AnyObject, plumbing.NewHash(id))
	if err != nil {
		return object{}, err
	}
	reader, err := encoded.Reader()
	if err != nil {
		return object{}, err
	}
	data := make([]byte, encoded.Size())
	_, err = io.ReadFull(reader, data)
	return object{encoded.Type().String(), data}, errors.Join(err, reader.Close())
}

// stream is readAll through one git process, which is faster for many objects.
func (s *objectStore) stream(ctx context.Context, ids []string, visit func(int, object) error) error {
	pipe, out, err := os.Pipe()
	if err != nil {
		return err
	}
	defer pipe.Close() //nolint:errcheck // only read
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		cmd := s.repo.git("cat-file", "--batch", "--buffer").feed(ids, "\n")
		cmd.stdout = out
		return errors.Join(cmd.do(ctx), out.Close())
	})
	complete := false
	group.Go(func() error {
		in := bufio.NewReaderSize(pipe, 64<<10)
		var data []byte
		for i, id := range ids {
			header, err := in.ReadString('\n')
			if err != nil {
				return nil //nolint:nilerr // git ended early, and its error says why
			}
			fields := strings.Fields(header)
			size, err := strconv.Atoi(fields[len(fields)-1])
			if err != nil {
				return &missingObject{id}
			}
			if cap(data) <= size {
				data = make([]byte, size+size/4+1)
			}
			if _, err := io.ReadFull(in, data[:size+1]); err != nil {
				return nil //nolint:nilerr // as above
			}
			if err := visit(i, object{fields[1], data[:size]}); err != nil {
				return err
			}
		}
		complete = true
		return nil
	})
	if err := group.Wait(); err != nil || complete {
		return err
	}
	return fmt.Errorf("git cat-file: %w", io.ErrUnexpectedEOF)
}

type missingObject struct{ id string }

func (e *missingObject) Error() string { return "the repository has no object " + e.id }

// hash returns the ID of an object that is given with its header.
func (s *objectStore) hash(raw []byte) string {
	if s.repo.Format == "sha256" {
		sum := sha256.Sum256(raw)
		return hex.EncodeToString(sum[:])
	}
	sum := sha1.Sum(raw)
	return hex.EncodeToString(sum[:])
}

// write stores a loose object and returns its ID.
func (s *objectStore) write(ctx context.Context, kind string, data []byte) (string, error) {
	c, err := s.repo.settings(ctx)
	if err != nil {
		return "", err
	}
	if c.on("core.sharedrepository") || c["core.fsync"] != "" || c.on("core.fsyncobjectfiles") {
		cmd := s.repo.git("hash-object", "-w", "-t", kind, "--stdin") // git knows what these settings ask for
		cmd.stdin = bytes.NewReader(data)
		return cmd.text(ctx)
	}
	raw := append(fmt.Appendf(make([]byte, 0, len(data)+32), "%s %d\x00", kind, len(data)), data...)
	id := s.hash(raw)
	path := filepath.Join(s.repo.CommonDir, "objects", id[:2], id[2:])
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return id, nil // already there, and now too young for gc
	}
	if err := s.writeLoose(path, raw); err != nil {
		return "", fmt.Errorf("writing a git object: %w", err)
	}
	return id, nil
}

func (s *objectStore) writeLoose(path string, raw []byte) error {
	var packed bytes.Buffer
	compressor, _ := s.compressors.Get().(*zlib.Writer)
	if compressor == nil {
		// Trees are mostly hashes, and commits are smaller than a disk block.
		compressor, _ = zlib.NewWriterLevel(nil, zlib.NoCompression) // a valid level
	}
	defer s.compressors.Put(compressor)
	compressor.Reset(&packed)
	if _, err := compressor.Write(raw); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "tmp_obj_") // gc removes these if they are left
	if err != nil {
		return err
	}
	_, err = file.Write(packed.Bytes())
	if err = errors.Join(err, file.Chmod(0o444), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
