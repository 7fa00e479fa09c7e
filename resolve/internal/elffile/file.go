// Package elffile opens the ELF file behind a mapping, and checks that it is the one that was mapped. The path may by
// now be deleted, replaced or in another mount namespace, and the file is untrusted.
package elffile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/embedded"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// File is an open ELF file.
type File struct {
	*elf.File
	io.Closer
	Content Content          // whole only after Hasher.Identify
	Access  debugfile.Access // to the files that it names
	Root    string           // of the process through which it was opened; "" if it was not

	bytes io.ReaderAt // of the whole file, of which the ELF may be a member

	// These are zero for the vdso, which is no file.
	Info     fs.FileInfo // as of the open
	openedAt time.Time
	file     *os.File
	reader   *foreign.Reader
}

// newFile describes an open file, and does not parse it yet.
func newFile(file *os.File) (*File, error) {
	reader, err := foreign.NewReader(file)
	if err != nil {
		return nil, err
	}
	f := &File{Closer: file, file: file, bytes: reader, reader: reader, openedAt: time.Now()}
	f.Info, err = reader.Stat()
	return f, err
}

func (f *File) stat() *syscall.Stat_t { return f.Info.Sys().(*syscall.Stat_t) }

func (f *File) parse(member embedded.Member) (err error) {
	if f.File, err = member.Open(f.reader); err == nil {
		f.Content = Content{BuildID: symtab.BuildID(f.File), Owner: f.stat().Uid, Member: member}
	}
	return err
}

// Parse takes over an open file. It closes the file and returns nil if that is not ELF.
func Parse(file *os.File) *File {
	f, err := newFile(file)
	if err != nil || f.parse(embedded.Member{}) != nil {
		file.Close()
		return nil
	}
	return f
}

// ParseBuild is Parse for a file that must hold a certain build: in a member with that suffix, unless that is "".
func ParseBuild(file *os.File, suffix, version string, digest Digest) *File {
	if f, err := newFile(file); err == nil {
		members := []embedded.Member{{}}
		if suffix != "" {
			members = embedded.Named(f.reader, f.Info.Size(), suffix)
		}
		for _, member := range members {
			if f.parse(member) == nil && isVersion(f.Version(), version) && (digest == 0 || sumsOf(f, maphash.MakeSeed()).digest.Agrees(digest)) {
				return f
			}
		}
	}
	file.Close()
	return nil
}

// OSFile returns nil for the vdso.
func (f *File) OSFile() *os.File { return f.file }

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

// HashPrefix starts the Version of a file that has no build id.
const HashPrefix = "hash:"

// Version names this build on any machine. It is the build id, or else "hash:START:ENDS". START is a digest of the
// file's start, where the code is. ENDS is what OpenTelemetry calls htlhash, which is too weak to stand alone.
func (f *File) Version() string {
	const hashed, endBytes = 64 << 20, 4096
	if f.Content.BuildID != "" || f.reader == nil {
		return f.Content.BuildID
	}
	size := cmp.Or(f.Content.Member.Size, f.Info.Size())
	part := func(offset, n int64) io.Reader {
		return io.NewSectionReader(f.reader, f.Content.Member.Offset+max(offset, 0), min(size, n))
	}
	start, startErr := shortSum(strings.NewReader(fmt.Sprintln(size)), part(0, hashed))
	ends, endsErr := shortSum(part(0, endBytes), part(size-endBytes, endBytes), bytes.NewReader(binary.BigEndian.AppendUint64(nil, uint64(size))))
	if startErr != nil || endsErr != nil {
		return ""
	}
	return fmt.Sprintf("%s%x:%x", HashPrefix, start, ends)
}

func shortSum(parts ...io.Reader) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.MultiReader(parts...))
	return sum.Sum(nil)[:16], err
}

// isVersion allows for "hash:START" alone, which is enough to tell files apart.
func isVersion(version, wanted string) bool { return strings.HasPrefix(version+":", wanted+":") }
