package remote

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Identity tells a process from a later one with its PID, and from the program that it execs. It is the sixteen random
// bytes that the kernel leaves on the stack at exec (AT_RANDOM).
type Identity struct {
	Address uint64
	Bytes   [16]byte
}

// Identity reads the identity of the process.
func (m *Memory) Identity() (Identity, error) {
	const atRandom = 25
	auxv, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", m.pid))
	if err != nil {
		return Identity{}, err
	}
	for ; len(auxv) >= 16; auxv = auxv[16:] {
		if binary.LittleEndian.Uint64(auxv) == atRandom {
			id := Identity{Address: binary.LittleEndian.Uint64(auxv[8:])}
			err := m.Read(Span{id.Address, id.Bytes[:]})
			return id, err
		}
	}
	return Identity{}, errors.New("the process has no AT_RANDOM")
}

// ReadVerified is Read, with a check in the same system call that the process still has that identity. If it has not,
// this and every later read fail with ErrGone. It takes one span fewer than MaxSpans.
func (m *Memory) ReadVerified(id *Identity, spans ...Span) error {
	check := Span{id.Address, m.random[:]}
	err := m.readAll(spans, check)
	// The stack stays mapped for as long as the program runs, so a fault there is another program's layout.
	unmapped := errors.Is(err, unix.EFAULT) && errors.Is(m.Read(check), unix.EFAULT)
	if unmapped || err == nil && m.random != id.Bytes {
		m.Abandon()
		return ErrGone
	}
	return err
}
