package remote

import "encoding/binary"

// Reader follows pointers through data that may change, with one system call a value. A failure is sticky: later values
// are zero, and no value may be used until Err has been checked.
type Reader struct {
	Memory *Memory
	Err    error
}

// Fill reads bytes.
func (r *Reader) Fill(address uint64, into []byte) {
	if r.Err == nil {
		r.Err = r.Memory.Read(Span{Address: address, Into: into})
	}
	if r.Err != nil {
		clear(into)
	}
}

// Number reads an unsigned integer of up to eight bytes.
func (r *Reader) Number(address uint64, size int) uint64 {
	var raw [8]byte
	r.Fill(address, raw[:size])
	return binary.LittleEndian.Uint64(raw[:])
}

// Word reads eight bytes.
func (r *Reader) Word(address uint64) uint64 { return r.Number(address, 8) }

// Text reads a C string of fewer than 256 bytes.
func (r *Reader) Text(address uint64) (text string) {
	if r.Err == nil {
		text, r.Err = r.Memory.String(address)
	}
	return text
}
