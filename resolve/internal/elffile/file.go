// Package elffile opens the ELF file behind a mapping, and checks that it is the one that was mapped. The path may by
// now be deleted, replaced or in another mount namespace, and the file is untrusted.
package elffile

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// File is an open ELF file.
type File struct {
	*elf.File
	io.Closer
	Content Content
	Access  debugfile.Access // to the files that it names

	// Both are nil for the vdso, which is no file.
	Info   fs.FileInfo // as of the open
	reader *foreign.Reader
}

// Content identifies the bytes of a file. A stripped copy shares a build id with its original, but not a size.
type Content struct {
	BuildID string
	Owner   uint32 // anyone can copy a build id, so one user's file must not name another's

	size          int64
	device, inode uint64
	changed       syscall.Timespec
}

var (
	errGone    = errors.New("it was deleted or replaced, and no process that had it mapped could give it to us")
	errDenied  = errors.New("permission to read it was denied; run proffs as root")
	errChanged = errors.New("it was rewritten while it was being read")
)

// CorruptError is a file that cannot be parsed as it is now.
type CorruptError struct{ cause error }

func (e *CorruptError) Error() string {
	return fmt.Sprintf("it is not a whole ELF file (%v); reinstall it", e.cause)
}

// IsTransient reports whether a failure to read a file says nothing of the file, so that a retry may succeed.
func IsTransient(err error) bool { return foreign.Passing(err) || errors.Is(err, errChanged) }

// Parse takes over an open file. It closes the file and returns nil if that is not ELF.
func Parse(file *os.File) *File {
	f := &File{Closer: file}
	var err error
	if f.reader, err = foreign.NewReader(file); err == nil {
		f.Info, err = f.reader.Stat()
	}
	if err == nil {
		f.File, err = symtab.Open(f.reader)
	}
	if err != nil {
		file.Close()
		return nil
	}
	return f
}

// Identify sets the Content of a file that came from Parse, as far as Version and Access need it.
func (f *File) Identify() {
	f.Content = Content{BuildID: symtab.BuildID(f.File), size: f.Info.Size(), Owner: f.Info.Sys().(*syscall.Stat_t).Uid}
}

// Close closes the file. It does nothing if f is nil.
func (f *File) Close() {
	if f != nil {
		f.Closer.Close()
	}
}

// ReadError tells why what has been read so far cannot be trusted: a read failed, or the file has been rewritten.
func (f *File) ReadError() error {
	if f == nil || f.reader == nil {
		return nil
	}
	if err := f.reader.Err(); err != nil {
		return err
	}
	// A failure of stat, as when NFS has lost the file, does not spoil the reads before it.
	if now, err := f.reader.Stat(); err == nil && (now.Size() != f.Info.Size() || !now.ModTime().Equal(f.Info.ModTime())) {
		return errChanged
	}
	return nil
}

// IsAt reports whether this is the file that we see at a path. A filesystem that hangs makes it false.
func (f *File) IsAt(path string) bool {
	const timeout = 2 * time.Second
	same, _ := foreign.Within(timeout, func() (bool, error) { return foreign.IsAt(path, f.Info), nil }, func(bool) {})
	return same
}

// HashPrefix starts the Version of a file that has no build id.
const HashPrefix = "hash:"

// Version tells this build from any other, on any machine: it is the build id, or else a digest of the file's start,
// where the code is.
func (f *File) Version() string {
	const hashed = 64 << 20
	if f.Content.BuildID != "" || f.reader == nil {
		return f.Content.BuildID
	}
	sum := sha256.New()
	fmt.Fprintln(sum, f.Content.size)
	if _, err := io.Copy(sum, io.NewSectionReader(f.reader, 0, hashed)); err != nil {
		return ""
	}
	return fmt.Sprintf("%s%x", HashPrefix, sum.Sum(nil)[:16])
}
