package vm

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/proffs/proffs/jit/internal/remote"
)

// ErrNoPerfData means that the JVM keeps none of the counters that jstat shows.
var ErrNoPerfData = errors.New("the JVM runs with -XX:-UsePerfData")

// Offsets in PerfDataPrologue and PerfDataEntry. Tools such as jstat read these from other JVMs, so they do not change.
const (
	prologueAccessible, prologueUsed, prologueEntries, prologueSize = 7, 8, 24, 32
	entryName, entryType, entryData, entrySize                      = 4, 12, 16, 20
)

// PerfCounters returns the counters that jstat shows, by names such as java.cls.loadedClasses.
func (v *VM) PerfCounters() (map[string]Variable, error) {
	const maxSize = 2 << 20 // that of -XX:PerfDataMemorySize
	start, err := v.memory.Word(v.perfData)
	if err != nil {
		return nil, err
	}
	if start == 0 {
		return nil, ErrNoPerfData
	}
	var prologue [prologueSize]byte
	if err := v.memory.Read(remote.Span{Address: start, Into: prologue[:]}); err != nil {
		return nil, err
	}
	if prologue[prologueAccessible] == 0 {
		return nil, ErrStarting
	}
	data := v.buffer(int(min(binary.LittleEndian.Uint32(prologue[prologueUsed:]), maxSize)))
	if err := v.memory.Read(remote.Span{Address: start, Into: data}); err != nil {
		return nil, err
	}
	counters := map[string]Variable{}
	for name, offset := range perfCounters(data) {
		counters[name] = Variable{start + offset, 8}
	}
	return counters, nil
}

// perfCounters returns the offset of each 64-bit value, up to the first entry that makes no sense.
func perfCounters(data []byte) map[string]uint64 {
	offsets := map[string]uint64{}
	if len(data) < prologueSize {
		return offsets
	}
	number := func(at uint64) uint64 { return uint64(binary.LittleEndian.Uint32(data[at:])) }
	for at := number(prologueEntries); at+entrySize <= uint64(len(data)); at += number(at) {
		length, name, value := number(at), number(at+entryName), number(at+entryData)
		if length < entrySize || at+length > uint64(len(data)) || name > value || value > length {
			break
		}
		if text, _, ended := bytes.Cut(data[at+name:at+value], []byte{0}); ended && data[at+entryType] == 'J' && value+8 <= length {
			offsets[string(text)] = at + value
		}
	}
	return offsets
}

// PerfCounterAt returns the value of the PerfCounter that a variable points to. The few that java.lang.management needs
// exist even with -XX:-UsePerfData.
func PerfCounterAt(memory *remote.Memory, variable uint64) (Variable, error) {
	const entryAt, valueAt = 32, 40 // in a PerfData, which the tables do not describe
	p := remote.NewPageCache(memory)
	counter := p.Word(variable)
	if p.Err() == nil && counter == 0 {
		return Variable{}, ErrStarting
	}
	entry, value := p.Word(counter+entryAt), p.Word(counter+valueAt)
	if offset := uint32(p.Word(entry + entryData)); p.Err() != nil || entry+uint64(offset) != value {
		return Variable{}, errors.Join(errors.New("its counters of classes are not laid out as expected"), p.Err())
	}
	return Variable{value, 8}, nil
}
