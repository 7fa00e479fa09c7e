package session

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/refusal"
)

// Dir is a directory of sessions, which other processes may share. It is safe for concurrent use, and its errors are
// refusals.
type Dir struct {
	path  string
	cache cache
}

// NewDir does no I/O. The directory is made by the first Save.
func NewDir(path string) *Dir { return &Dir{path: path} }

func (d *Dir) file(name string) string { return filepath.Join(d.path, name+suffix) }

// List returns the names of the sessions in order, whether or not they can be read. It also clears what a killed
// Save left behind, if it may.
func (d *Dir) List() ([]string, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, explain("cannot list the sessions", err)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && d.Has(name) {
			names = append(names, name)
		} else if entry.Name() == tempName {
			if dir, err := d.lock(0); err == nil {
				dir.Close()
			}
		}
	}
	slices.Sort(names)
	return names, nil
}

// Has reports whether a session of that name exists.
func (d *Dir) Has(name string) bool {
	if checkName(name) != nil {
		return false
	}
	info, err := os.Stat(d.file(name))
	return err == nil && info.Mode().IsRegular()
}

// Open reads a session, unless it did so lately and the file has not changed.
// Its memory is added to the lease.
func (d *Dir) Open(name string, lease *memory.Lease) (*Session, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	s, err := d.OpenFile(d.file(name), lease)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.missing(name)
	}
	return s, err
}

// OpenFile is Open for a file anywhere.
func (d *Dir) OpenFile(path string, lease *memory.Lease) (*Session, error) {
	s, err := d.open(path, lease)
	if err != nil {
		return nil, explain("cannot read the session "+path, err)
	}
	return s, nil
}

func (d *Dir) open(path string, lease *memory.Lease) (*Session, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, refusal.New(refusal.Corrupt, "it is not a regular file; move it away")
	}
	return d.cache.get(identityOf(info), lease, func(take func(int) error) (*Session, error) {
		file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		return read(file, info.Size(), take)
	})
}

// TrimCache forgets the sessions that were read longest ago, until the rest take at most so many bytes.
func (d *Dir) TrimCache(limit int) { d.cache.trim(limit) }

// Delete removes a session, even one that cannot be read.
func (d *Dir) Delete(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := unix.Unlink(d.file(name)); errors.Is(err, fs.ErrNotExist) {
		return d.missing(name)
	} else if err != nil {
		return explain("cannot delete the session "+d.file(name), err)
	}
	return nil
}

func checkName(name string) error {
	if problem := nameProblem(name); problem != "" {
		return refusal.New(refusal.Invalid, "%.64q cannot name a session: %s; use a name such as before-deploy", name, problem)
	}
	return nil
}

func (d *Dir) missing(name string) error {
	names, err := d.List()
	if err != nil {
		return err
	}
	next := refusal.DidYouMean(strings.TrimSuffix(name, suffix), names)
	if next == "" {
		next = "; save one under that name, or copy " + name + suffix + " there"
	}
	return refusal.New(refusal.NotFound, "there is no session %q in %s%s", name, d.path, next)
}

// explain turns an error into a refusal that says what failed and what to do next.
func explain(what string, err error) error {
	cause, next := refusal.CauseOf(err), ""
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT), errors.Is(err, unix.EFBIG):
		cause, next = refusal.NoSpace, "; free some space, or choose another --session-dir"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		cause, next = refusal.Denied, "; check its owner and mode, or choose another --session-dir"
	case errors.Is(err, unix.ENOTDIR):
		cause, next = refusal.Invalid, "; --session-dir must name a directory"
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		cause, next = refusal.NoResources, "; raise the limit on open files"
	case cause == refusal.NoResources:
		next = "; set a higher memory=, or read it with `proffs cat`, which has memory of its own"
	}
	return refusal.New(cause, "%s: %w%s", what, err, next)
}
