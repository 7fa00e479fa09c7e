package textcopy

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/embedded"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/space"
)

const (
	pageBytes    = 4096 // the smallest, which divides every other
	chunkBytes   = 64 * pageBytes
	maxCopyBytes = 1 << 30
)

var errExited = errors.New("the process has exited")

// suspect is a file whose code may have been copied.
type suspect struct {
	procmaps.Mapping        // any part of it that is still mapped; only the file's name and inode if none is
	entry            uint64 // then the address of its entry point
}

// find returns nil if the memory is no copy, and an error if that cannot be told now.
func (f *Finder) find(in space.Space, anon *space.Mapping, m elffile.Mapper) (*space.Original, error) {
	thread := jit.PID(foreign.LivingThread(int(m.PID)))
	around, err := surroundings(m.PID, thread, in, anon)
	if err != nil {
		return nil, errors.Join(err, errExited)
	}
	suspects := make([]suspect, 0, len(around.Files)+1)
	for _, file := range around.Files {
		suspects = append(suspects, suspect{Mapping: file})
	}
	for _, s := range append(suspects, program(thread)...) {
		if of, err := f.compareWith(s, anon, m, around.Writable); of != nil || err != nil {
			return of, err
		}
	}
	if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", thread)); errors.Is(err, os.ErrNotExist) {
		return nil, errExited // so its files may have been out of reach
	}
	return nil, nil
}

// program returns the process's main program, which may have replaced all its segments.
func program(pid jit.PID) []suspect {
	const atEntry, pairBytes = 9, 16
	exe := fmt.Sprintf("/proc/%d/exe", pid)
	path, err := os.Readlink(exe)
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", pid)) // without it there is no entry
	handle, unreachable := foreign.Locate(exe)
	if unreachable != nil {
		return nil
	}
	defer unix.Close(handle)
	stat, unreadable := foreign.Stat(handle)
	for ; err == nil && unreadable == nil && len(vector) >= pairBytes; vector = vector[pairBytes:] {
		if binary.NativeEndian.Uint64(vector) == atEntry {
			return []suspect{{procmaps.Mapping{Path: path, Device: stat.Dev, Inode: stat.Ino}, binary.NativeEndian.Uint64(vector[8:])}}
		}
	}
	return nil
}

// biases returns what may have been added to the file's addresses. Two segments can share a page of the file.
func (s suspect) biases(b *elffile.File) (biases []uint64) {
	if s.entry != 0 {
		return []uint64{s.entry - b.Entry}
	}
	offset := s.Offset - uint64(b.Content.Member.Offset)
	for _, p := range b.Progs {
		if embedded.SegmentMaps(p.ProgHeader, offset, os.Getpagesize()) {
			biases = append(biases, s.Start-(p.Vaddr-p.Off+offset))
		}
	}
	return slices.Compact(biases)
}

func (f *Finder) compareWith(s suspect, anon *space.Mapping, m elffile.Mapper, writable bool) (*space.Original, error) {
	mapped := space.NewMapping(f.images, s.Mapping, anon.Since)
	m.Address = s.Start
	b, err := mapped.Image.Get().Open(m)
	if elffile.IsTransient(err) {
		return nil, err
	} else if err != nil {
		return nil, nil //nolint:nilerr // a file that is not ELF has no code to copy
	}
	defer b.Close()
	for _, bias := range s.biases(b) {
		for _, p := range b.Progs {
			start, end := max(bias+p.Vaddr, anon.Start), min(bias+p.Vaddr+p.Filesz, anon.End)
			if p.Type != elf.PT_LOAD || p.Flags&elf.PF_X == 0 || start >= end || end-start > maxCopyBytes {
				continue
			}
			skip := start - bias - p.Vaddr
			mapped.Start, mapped.End, mapped.Offset = start, end, uint64(b.Content.Member.Offset)+p.Off+skip
			of := &space.Original{Mapping: mapped, Via: s.Start}
			same, err := f.compare(of, m.PID, io.NewSectionReader(p, int64(skip), int64(end-start)), writable)
			if err = errors.Join(err, b.ReadError()); err != nil {
				return nil, err
			} else if same {
				return of, nil
			}
		}
	}
	return nil, nil
}

// compare reports whether the process has the file's bytes at of's addresses. For writable memory it sets of.Pages.
func (f *Finder) compare(of *space.Original, pid jit.PID, file io.Reader, writable bool) (bool, error) {
	ours, theirs := make([]byte, chunkBytes), make([]byte, chunkBytes)
	for at := of.Start; at < of.End; {
		now, size := jit.Now(), min(chunkBytes-at%pageBytes, of.End-at)
		if err := readMemory(pid, at, theirs[:size]); errors.Is(err, unix.EPERM) {
			return false, nil // which no later try would change
		} else if err != nil {
			return false, err
		}
		if _, err := io.ReadFull(file, ours[:size]); err != nil || !bytes.Equal(ours[:size], theirs[:size]) {
			return false, nil //nolint:nilerr // a file that is cut short does not match
		}
		for from := uint64(0); writable && from < size; {
			to := min(from+pageBytes-(at+from)%pageBytes, size)
			of.Pages = append(of.Pages, space.Page{Hash: maphash.Bytes(f.seed, ours[from:to]), ComparedAt: now})
			from = to
		}
		at += size
	}
	return true, nil
}

func readMemory(pid jit.PID, address uint64, into []byte) error {
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	n, err := unix.ProcessVMReadv(foreign.LivingThread(int(pid)), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	if err == nil && n < len(into) {
		return io.ErrUnexpectedEOF
	}
	return err
}
