// Package remote reads another process's memory with process_vm_readv, which neither stops nor signals it.
package remote

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// MaxSpans is the most spans that one Read takes: the kernel's IOV_MAX.
const MaxSpans = 1024

const pageSize = 4096

// ErrGone means that the process has exited, or that its PID now belongs to another.
var ErrGone = errors.New("the process has exited")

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
}

// Of returns the memory of a process, without I/O.
func Of(pid int) *Memory { return &Memory{pid: pid} }

// Abandon makes every later read fail with ErrGone, because the PID may come to mean another process.
func (m *Memory) Abandon() { m.gone = true }

// Gone reports whether the process is known to have exited.
func (m *Memory) Gone() bool { return m.gone }

// Read fills all the spans, in order and in one system call, or fails.
func (m *Memory) Read(spans ...Span) error {
	missing, err := m.transfer(spans)
	if err == nil && missing > 0 {
		return fmt.Errorf("reading memory: %w", unix.EFAULT)
	}
	return err
}

// ReadSome reads into buf until the first unmapped page, and returns the part that it filled, which is never empty.
func (m *Memory) ReadSome(address uint64, buf []byte) ([]byte, error) {
	// The kernel promises partial reads only of whole spans.
	var few [4]Span
	spans := few[:0]
	for rest := buf; len(rest) > 0; {
		n := min(len(rest), int(pageSize-address%pageSize))
		spans = append(spans, Span{address, rest[:n]})
		address, rest = address+uint64(n), rest[n:]
	}
	missing, err := m.transfer(spans)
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

func (m *Memory) transfer(spans []Span) (missing int, err error) {
	if m.gone {
		return 0, ErrGone
	}
	m.local, m.remote = m.local[:0], m.remote[:0]
	for _, span := range spans {
		if len(span.Into) == 0 {
			continue
		}
		local := unix.Iovec{Base: &span.Into[0]}
		local.SetLen(len(span.Into))
		m.local = append(m.local, local)
		m.remote = append(m.remote, unix.RemoteIovec{Base: uintptr(span.Address), Len: len(span.Into)})
		missing += len(span.Into)
	}
	n, err := unix.ProcessVMReadv(m.pid, m.local, m.remote, 0)
	switch {
	case errors.Is(err, unix.ESRCH):
		m.gone = true
		return 0, ErrGone
	case err != nil:
		return 0, fmt.Errorf("reading memory: %w", err)
	}
	return missing - n, nil
}
