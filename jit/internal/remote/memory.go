// Package remote reads another process's memory, for every runtime. It uses process_vm_readv, which needs ptrace access
// but neither stops nor signals the process.
//
// The process keeps running, so what is read may be changing or already freed, and it is untrusted. A failed read is an
// error, never zeros. [Memory.Read] batches many ranges into one system call, [PageCache] serves many small reads of
// data that does not change, [Reader] follows pointers, and [Memory.ReadVerified]
// also checks that the PID has not been reused.
package remote

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
)

// MaxSpans is the most spans that one Read takes: the kernel's IOV_MAX.
const MaxSpans = 1024

const (
	pageSize       = 4096
	maxThreadTries = 4
)

// ErrGone means that the process has exited, or that its PID now belongs to another.
var ErrGone = errors.New("the process has exited")

// readError is a failure of process_vm_readv. Unlike fmt.Errorf it allocates nothing, which matters where every sample's
// read fails, as it does without ptrace access.
type readError unix.Errno

func (e readError) Error() string { return "reading memory: " + unix.Errno(e).Error() }

func (e readError) Unwrap() error { return unix.Errno(e) }

// Span is a range of the process's memory, and where to put it.
type Span struct {
	Address uint64
	Into    []byte
}

// Memory is the memory of one process, for one goroutine at a time.
type Memory struct {
	pid    int
	gone   bool
	local  []unix.Iovec
	remote []unix.RemoteIovec
	random [16]byte // where ReadVerified reads AT_RANDOM to
}

// Of returns the memory of a process, without I/O.
func Of(pid int) *Memory { return &Memory{pid: pid} }

// PID returns the id of the process.
func (m *Memory) PID() int { return m.pid }

// Abandon makes every later read fail with ErrGone. Call it when the process exits or execs, as its PID may be reused.
func (m *Memory) Abandon() { m.gone = true }

// Gone reports whether the process is known to have exited.
func (m *Memory) Gone() bool { return m.gone }

// Read fills all the spans, in order and in one system call, or fails. Empty spans are skipped.
func (m *Memory) Read(spans ...Span) error { return m.readAll(spans, Span{}) }

func (m *Memory) readAll(spans []Span, last Span) error {
	missing, err := m.transfer(spans, last, true)
	if err == nil && missing > 0 {
		return readError(unix.EFAULT)
	}
	return err
}

// ReadSome reads into buf until the first unmapped page, and returns the part that it filled, which is never empty.
func (m *Memory) ReadSome(address uint64, buf []byte) ([]byte, error) {
	// process_vm_readv promises a partial result only at the boundary of an iovec, so each page gets its own.
	var few [4]Span
	spans := few[:0]
	for rest := buf; len(rest) > 0; {
		n := min(len(rest), int(pageSize-address%pageSize))
		spans = append(spans, Span{address, rest[:n]})
		address, rest = address+uint64(n), rest[n:]
	}
	missing, err := m.transfer(spans, Span{}, false)
	if err != nil {
		return nil, err
	}
	return buf[:len(buf)-missing], nil
}

// Word reads eight bytes.
func (m *Memory) Word(address uint64) (uint64, error) {
	var word [8]byte
	if err := m.Read(Span{address, word[:]}); err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint64(word[:]), nil
}

// String reads a C string of fewer than 256 bytes.
func (m *Memory) String(address uint64) (string, error) {
	var buf [256]byte
	some, err := m.ReadSome(address, buf[:])
	if err != nil {
		return "", err
	}
	text, _, ended := bytes.Cut(some, []byte{0})
	if !ended {
		return "", fmt.Errorf("the string at %#x does not end", address)
	}
	return string(text), nil
}

// transfer reads the spans and then last, and returns how many of their bytes it did not get. With join, spans that
// follow each other in the process are one range to the kernel, which pins the pages of each range apart.
func (m *Memory) transfer(spans []Span, last Span, join bool) (missing int, err error) {
	if m.gone {
		return 0, ErrGone
	}
	m.local, m.remote = m.local[:0], m.remote[:0]
	for _, span := range spans {
		missing += m.addIovec(span, join)
	}
	missing += m.addIovec(last, join)
	n, err := unix.ProcessVMReadv(m.pid, m.local, m.remote, 0)
	// ESRCH may only mean that the main thread has exited. The thread tried in its place may exit too, hence the loop.
	for tries := 0; errors.Is(err, unix.ESRCH) && tries < maxThreadTries; tries++ {
		thread := foreign.LivingThread(m.pid)
		if thread == m.pid {
			break
		}
		n, err = unix.ProcessVMReadv(thread, m.local, m.remote, 0)
	}
	switch errno, _ := errors.AsType[unix.Errno](err); {
	case errno == unix.ESRCH:
		m.gone = true
		return 0, ErrGone
	case err != nil:
		return 0, readError(errno)
	}
	return missing - n, nil
}

func (m *Memory) addIovec(span Span, join bool) (size int) {
	if len(span.Into) > 0 {
		local := unix.Iovec{Base: &span.Into[0]}
		local.SetLen(len(span.Into))
		m.local = append(m.local, local)
		if n := len(m.remote); join && n > 0 && m.remote[n-1].Base+uintptr(m.remote[n-1].Len) == uintptr(span.Address) {
			m.remote[n-1].Len += len(span.Into)
		} else {
			m.remote = append(m.remote, unix.RemoteIovec{Base: uintptr(span.Address), Len: len(span.Into)})
		}
	}
	return len(span.Into)
}
