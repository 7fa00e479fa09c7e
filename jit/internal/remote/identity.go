package remote

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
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
