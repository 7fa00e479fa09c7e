package top

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Tree is the files of proffs, as fs.Tree has them. It must be safe for concurrent use.
type Tree interface {
	Read(path string) ([]byte, error)
	List(path string) ([]string, error)
}

// Source is what top browses.
type Source struct {
	Tree Tree
	Name string // what goes before a path of the tree to make one for cat, or for proffs cat
}

// Mounted reports whether the source is a daemon's.
func (s Source) Mounted() bool {
	_, mounted := s.Tree.(Mount)
	return mounted
}

// Check fails once the source has gone for good.
func (s Source) Check() error {
	if mount, ok := s.Tree.(Mount); ok {
		return mount.check()
	}
	return nil
}

// Text returns a place's file as it is, or the counters' names.
func (s Source) Text(p Place) ([]byte, error) {
	if p.table == counters {
		names, err := s.Tree.List(p.String())
		return []byte(strings.Join(append(names, ""), "\n")), err
	}
	return s.Tree.Read(p.String())
}

// Subtree is a directory of a tree.
type Subtree struct {
	Of  Tree
	Dir string
}

// Read returns a file's content.
func (s Subtree) Read(name string) ([]byte, error) { return s.Of.Read(path.Join(s.Dir, name)) }

// List returns the names in a directory.
func (s Subtree) List(name string) ([]string, error) { return s.Of.List(path.Join(s.Dir, name)) }

// ErrGone ends the error of a mount that is no more.
var ErrGone = errors.New("the mount is gone")

// Mount is the directory of a mount. Nothing in it stays open, so top does not keep it from being unmounted.
type Mount string

// Read returns a file's content.
func (m Mount) Read(name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(string(m), name))
	return content, m.explain(err)
}

// List returns the names in a directory.
func (m Mount) List(name string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(string(m), name))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, m.explain(err)
}

// explain replaces an errno with the daemon's reason.
func (m Mount) explain(err error) error {
	if err == nil {
		return nil
	}
	if gone := m.check(); gone != nil {
		return gone
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ENAMETOOLONG) { // the kernel's own refusals: `error` is about something older
		return err
	}
	if reason, _ := os.ReadFile(filepath.Join(string(m), "error")); len(reason) > 0 {
		return errors.New(strings.TrimSpace(string(reason)))
	}
	return err
}

func (m Mount) check() error {
	var stat unix.Statfs_t
	switch err := unix.Statfs(string(m), &stat); {
	case errors.Is(err, unix.ENOTCONN), errors.Is(err, unix.ECONNABORTED):
		return fmt.Errorf("%s: %w: its daemon has ended; `proffs mount %[1]s` starts another, and `proffs top past` shows what it kept", m, ErrGone)
	case errors.Is(err, unix.ENOENT), err == nil && stat.Type != unix.FUSE_SUPER_MAGIC:
		return fmt.Errorf("%s: %w: it was unmounted; `proffs top previous` shows its samples", m, ErrGone)
	}
	return nil
}
