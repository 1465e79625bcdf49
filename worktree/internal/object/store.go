// Package object reads and writes git's objects, and lists, compares, edits and
// merges trees, mostly without starting a process.
//
// Objects are read through go-git, and through `git cat-file` where go-git
// cannot read them or would be slower. Trees, commits and new refs are written in process.
// Files become blobs only through the git program, so that line-end rules,
// filters and LFS apply. Where a tree is expected, "" is the empty one.
package object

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

	"swarm/internal/disk"
	"swarm/worktree/internal/gitcmd"
)

// An Object is a blob, tree or commit.
type Object struct {
	Kind string
	Data []byte
}

// Store reads and writes a repository's objects. It is safe from many goroutines.
type Store struct {
	git *gitcmd.Repo
	// A go-git handle serves one goroutine at a time. Each reads the pack indexes anew, so one is opened only when none is idle.
	readers    chan struct{}
	idle       chan *filesystem.Storage
	trees      treeCache
	roots      sync.Map // from a commit to its tree
	listing    listingCache
	identity   identityCache
	signing    sync.Mutex
	unsynced   unsynced
	suitsGoGit func() bool
}

// NewStore returns a repository's store. It opens nothing until it is read.
func NewStore(r *gitcmd.Repo) *Store {
	most := min(runtime.GOMAXPROCS(0), 4)
	s := &Store{git: r, readers: make(chan struct{}, most), idle: make(chan *filesystem.Storage, most)}
	s.suitsGoGit = sync.OnceValue(func() bool { return r.Format == "sha1" && packIndexSize(r.CommonDir) <= maxPackIndex })
	return s
}

// Git returns the repository that the store belongs to.
func (s *Store) Git() *gitcmd.Repo { return s.git }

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

// Close releases open pack files. The store stays usable.
func (s *Store) Close() error {
	var errs []error
	for handle := s.idleHandle(); handle != nil; handle = s.idleHandle() {
		errs = append(errs, handle.Close())
	}
	return errors.Join(errs...)
}

func (s *Store) idleHandle() *filesystem.Storage {
	select {
	case handle := <-s.idle:
		return handle
	default:
		return nil
	}
}

// Read returns one object.
func (s *Store) Read(ctx context.Context, id string) (Object, error) {
	var found Object
	err := s.ReadAll(ctx, []string{id}, func(_ int, o Object) error {
		found = Object{o.Kind, bytes.Clone(o.Data)}
		return nil
	})
	return found, err
}

// ReadAll calls visit for each object, in any order. The data is valid only
// during the call, and visit must not read objects itself.
//
// What go-git cannot find goes to git: objects behind alternates, missing from
// a partial clone, or repacked since the handle opened. So does everything in a
// sha256 or a very large repository.
func (s *Store) ReadAll(ctx context.Context, ids []string, visit func(int, Object) error) error {
	select {
	case s.readers <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	handle := s.idleHandle()
	defer func() {
		if handle != nil {
			s.idle <- handle
		}
		<-s.readers
	}()
	if !s.suitsGoGit() {
		return s.Stream(ctx, ids, visit)
	}
	if handle == nil {
		handle = filesystem.NewStorageWithOptions(osfs.New(s.git.CommonDir), cache.NewObjectLRU(8*cache.MiByte),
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
	if !disk.Exists(filepath.Join(s.git.CommonDir, "objects", "info", "alternates")) { // no alternates explain the miss, so the handle is stale
		_ = handle.Close() // only read
		handle = nil
	}
	return s.Stream(ctx, missed, func(i int, o Object) error { return visit(places[i], o) })
}

func readWithGoGit(handle *filesystem.Storage, id string) (Object, error) {
	if !plumbing.IsHash(id) {
		return Object{}, plumbing.ErrObjectNotFound
	}
	encoded, err := handle.EncodedObject(plumbing.AnyObject, plumbing.NewHash(id))
	if err != nil {
		return Object{}, err
	}
	reader, err := encoded.Reader()
	if err != nil {
		return Object{}, err
	}
	data := make([]byte, encoded.Size())
	_, err = io.ReadFull(reader, data)
	return Object{encoded.Type().String(), data}, errors.Join(err, reader.Close())
}

// Stream is ReadAll through one git process, which is faster for many objects.
func (s *Store) Stream(ctx context.Context, ids []string, visit func(int, Object) error) error {
	pipe, out, err := os.Pipe()
	if err != nil {
		return err
	}
	defer pipe.Close() //nolint:errcheck // only read
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		cmd := s.git.Command("cat-file", "--batch", "--buffer").Feed(ids, "\n")
		cmd.Stdout = out
		return errors.Join(cmd.Do(ctx), out.Close())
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
				return fmt.Errorf("%w %s", ErrMissing, id)
			}
			if cap(data) <= size {
				data = make([]byte, size+size/4+1)
			}
			if _, err := io.ReadFull(in, data[:size+1]); err != nil {
				return nil //nolint:nilerr // as above
			}
			if err := visit(i, Object{fields[1], data[:size]}); err != nil {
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

// ErrMissing means that an object was asked for and is not there.
var ErrMissing = errors.New("the repository has no object")

// hash returns the ID of an object that is given with its header.
func (s *Store) hash(raw []byte) string {
	if s.git.Format == "sha256" {
		sum := sha256.Sum256(raw)
		return hex.EncodeToString(sum[:])
	}
	sum := sha1.Sum(raw)
	return hex.EncodeToString(sum[:])
}

// Write stores a loose object and returns its ID. It survives a power cut after [Store.Sync].
func (s *Store) Write(ctx context.Context, kind string, data []byte) (string, error) {
	if s.git.Config.On("core.sharedrepository") {
		cmd := s.git.Command("hash-object", "-w", "-t", kind, "--stdin") // git knows which permissions that asks for
		cmd.Stdin = bytes.NewReader(data)
		return cmd.Text(ctx)
	}
	raw := append(fmt.Appendf(make([]byte, 0, len(data)+32), "%s %d\x00", kind, len(data)), data...)
	id := s.hash(raw)
	path := s.loosePath(id)
	// One that is there already is made too young for gc. An empty file is what a power cut has left.
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || os.Chtimes(path, time.Now(), time.Now()) != nil {
		if err := writeLoose(path, raw); err != nil {
			return "", fmt.Errorf("writing a git object: %w", err)
		}
	}
	s.unsynced.add(id)
	return id, nil
}

func (s *Store) loosePath(id string) string {
	return filepath.Join(s.git.CommonDir, "objects", id[:2], id[2:])
}

// compressors are large, so all repositories share them.
var compressors sync.Pool

func writeLoose(path string, raw []byte) error {
	var packed bytes.Buffer
	compressor, _ := compressors.Get().(*zlib.Writer)
	if compressor == nil {
		// Trees are mostly hashes, and commits are smaller than a disk block.
		compressor, _ = zlib.NewWriterLevel(nil, zlib.NoCompression) // a valid level
	}
	defer compressors.Put(compressor)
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
