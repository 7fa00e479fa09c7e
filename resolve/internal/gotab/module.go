package gotab

import (
	"encoding/binary"
	"errors"
)

// Words of the runtime's moduledata. A slice takes three, the first its address.
const (
	moduleHeader      = 0
	moduleFuncnametab = 1
	moduleCutab       = 4
	moduleFiletab     = 7
	modulePctab       = 10
	modulePclntable   = 13
	moduleMaxPC       = 21
	moduleText        = 22

	// Fields come and go ahead of gofunc with no change of the magic number:
	// it is word 38 in Go 1.18, and 40 from Go 1.20 to 1.26.
	moduleFirstGoFunc = 38
	moduleWords       = 48
)

// Words of pcHeader. The offsets are from the header itself.
const (
	headerFunctionCount   = 1
	headerNamesOffset     = 4
	headerFunctionsOffset = 8
	headerBytes           = 9 * wordSize
)

// A module is the start of moduledata, and the header that it points at.
type module struct {
	data, header []byte
}

func (m module) word(i int) uint64 { return word(m.data, i) }

func (m module) magic() uint32 { return binary.LittleEndian.Uint32(m.header) }

// findModule looks for moduledata by its layout, since a stripped file has no
// symbol for it, and an external linker may have merged the line table's
// section into another. It has a section of its own from Go 1.26.
func findModule(im image) (module, error) {
	s := im.Section(".go.module")
	if s == nil {
		s = im.Section(".noptrdata")
	}
	if s == nil {
		return module{}, errors.New("no section holds the runtime's module data")
	}
	data, err := im.readPointers(s)
	if err != nil {
		return module{}, err
	}
	const maxCandidates = 64
	for tried := 0; len(data) >= moduleWords*wordSize && tried < maxCandidates; data = data[wordSize:] {
		m := module{data: data}
		if !m.plausible() {
			continue
		}
		tried++
		header := m.word(moduleHeader)
		m.header, err = im.read(header, headerBytes)
		if err == nil && header+word(m.header, headerNamesOffset) == m.word(moduleFuncnametab) &&
			header+word(m.header, headerFunctionsOffset) == m.word(modulePclntable) {
			return m, nil
		}
	}
	return module{}, errors.New("the runtime's module data was not found: the file is corrupt, or older than Go 1.18")
}

// plausible reports whether the data starts with a pointer and five full
// slices, in order of address.
func (m module) plausible() bool {
	previous := m.word(moduleHeader)
	for i := moduleFuncnametab; i <= modulePclntable; i += 3 {
		if m.word(i) <= previous || m.word(i+1) != m.word(i+2) {
			return false
		}
		previous = m.word(i)
	}
	return true
}
