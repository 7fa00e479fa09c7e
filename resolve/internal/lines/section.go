package lines

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
)

const (
	pageSize = 16 << 10
	// chunkSize is how many bytes of a page are charged to the work budget at a time.
	chunkSize = 256
	// sequentialWindow is the window of a compressed section that is read from start to end.
	sequentialWindow = 4 * pageSize
	// plainWindow is the window of an uncompressed section, in which seeking is cheap.
	plainWindow = 256 << 10
	// maxExpansion is a little over the best that zlib can do; real DWARF is under 20.
	maxExpansion = 1100
)

// section is a read position in a debug section, with a window of recently read pages.
// Going back past the window in a compressed section inflates it again from its start.
type section struct {
	*budget
	name       string
	size       uint64
	plain      io.ReadSeeker
	compressed *compressedSection // nil unless it is compressed
	cached     *cachedSection     // if set, it is used instead of pages
	inflated   []byte             // the part of cached that is decompressed
	stream     *inflater
	pages      []page // page n is at n % len(pages)
	streamAt   uint64 // the page that stream yields next
	creditedTo uint64 // the end of the furthest page read

	chunk []byte // the bytes at the read position
	next  uint64 // the offset after chunk
}

type page struct {
	number uint64
	bytes  []byte
}

func findSection(f *elf.File, name string) *elf.Section {
	for _, prefix := range []string{".debug_", ".zdebug_"} {
		if s := f.Section(prefix + name); s != nil && s.Type != elf.SHT_NOBITS && s.Size > 0 {
			return s
		}
	}
	return nil
}

// sectionSource is an ELF file, and the cache for its decompressed sections.
type sectionSource struct {
	file    *elf.File
	cache   *Cache // may be nil
	version string
}

// openSection treats a missing section as an empty one. The window applies if it is compressed.
func openSection(f sectionSource, name string, window int, b *budget) *section {
	return newSection(f, name, findSection(f.file, name), window, b)
}

func newSection(f sectionSource, name string, found *elf.Section, window int, b *budget) *section {
	s := &section{budget: b, name: ".debug_" + name}
	if found == nil {
		return s
	}
	s.compressed, s.size = openCompressed(f.file, found, found.Name != s.name)
	if s.size > 1<<20 && s.size/maxExpansion > found.FileSize {
		fail("%s claims to expand from %d to %d bytes", s.name, found.FileSize, s.size)
	}
	if s.compressed == nil {
		s.plain, window = rawReader(found), plainWindow
	} else if f.cache != nil {
		if s.cached = f.cache.section(cacheKey{f.version, name}, s.size); s.cached != nil {
			return s
		}
	}
	if window > 2*maxString && b.share != 0 {
		window = min(max(b.share/8, maxString), window)
	}
	s.pages = make([]page, window/pageSize)
	return s
}

// canReread reports whether a range of that size can be read twice without decompressing again.
func (s *section) canReread(bytes uint64) bool {
	return s.compressed == nil || s.cached != nil || bytes/pageSize+2 <= uint64(len(s.pages))
}

func (s *section) offset() uint64 { return s.next - uint64(len(s.chunk)) }

func (s *section) seek(offset uint64) {
	if ahead := offset - s.offset(); ahead <= uint64(len(s.chunk)) {
		s.chunk = s.chunk[ahead:]
		return
	}
	s.chunk, s.next = nil, offset
}

func (s *section) skip(bytes uint64) {
	if bytes <= uint64(len(s.chunk)) {
		s.chunk = s.chunk[bytes:]
		return
	}
	s.seek(s.after(bytes))
}

// after returns the offset so many bytes ahead, which must be within the section.
func (s *section) after(bytes uint64) uint64 {
	if s.offset() > s.size || bytes > s.size-s.offset() {
		fail("%s ends within the record at %#x", s.name, s.offset())
	}
	return s.offset() + bytes
}

func (s *section) refill() {
	s.after(1)
	s.chargeWork(chunkSize)
	rest := s.page(s.next / pageSize)[s.next%pageSize:]
	s.chunk = rest[:min(len(rest), chunkSize)]
	s.next += uint64(len(s.chunk))
}

func (s *section) page(number uint64) []byte {
	if s.cached != nil {
		end := min((number+1)*pageSize, s.size)
		if end > uint64(len(s.inflated)) {
			var err error
			s.inflated, err = s.cached.upTo(int(end), s.compressed)
			s.check(err)
		}
		s.creditWork(end)
		return s.inflated[number*pageSize : end]
	}
	p := &s.pages[number%uint64(len(s.pages))]
	if p.number == number && p.bytes != nil {
		return p.bytes
	}
	if s.compressed == nil {
		_, err := s.plain.Seek(int64(number*pageSize), io.SeekStart)
		s.check(err)
		s.readPage(s.plain, number)
		return p.bytes
	}
	if s.stream == nil || number < s.streamAt {
		var err error
		s.stream, err = s.compressed.open()
		s.check(err)
		s.streamAt = 0
	}
	for ; s.streamAt <= number; s.streamAt++ {
		s.readPage(s.stream, s.streamAt)
	}
	return p.bytes
}

func (s *section) readPage(from io.Reader, number uint64) {
	p := &s.pages[number%uint64(len(s.pages))]
	if p.bytes == nil {
		p.bytes = make([]byte, min(pageSize, s.size))
	}
	p.number, p.bytes = number, p.bytes[:min(pageSize, s.size-number*pageSize)]
	_, err := io.ReadFull(from, p.bytes)
	s.check(err)
	s.creditWork(number*pageSize + uint64(len(p.bytes)))
	s.chargeWork(pageSize)
}

// creditWork adds to the work budget for the bytes before end that are read for the first time.
func (s *section) creditWork(end uint64) {
	if end > s.creditedTo {
		s.work += int64(end-s.creditedTo) * workPerByte
		s.creditedTo = end
	}
}

func (s *section) check(err error) {
	if err != nil {
		fail("%s: %w", s.name, err)
	}
}

func (s *section) byte() byte {
	if len(s.chunk) == 0 {
		s.refill()
	}
	b := s.chunk[0]
	s.chunk = s.chunk[1:]
	return b
}

// uint reads a little-endian number of so many bytes.
func (s *section) uint(bytes uint8) (n uint64) {
	if bytes <= 8 && len(s.chunk) >= 8 {
		n, s.chunk = binary.LittleEndian.Uint64(s.chunk)&(1<<(8*bytes)-1), s.chunk[bytes:]
		return n
	}
	for i := range bytes {
		n |= uint64(s.byte()) << (8 * i)
	}
	return n
}

func (s *section) uleb() uint64 {
	if ahead := s.chunk; len(ahead) > 0 && ahead[0] < 0x80 {
		s.chunk = ahead[1:]
		return uint64(ahead[0])
	}
	n, _ := s.leb()
	return n
}

func (s *section) sleb() int64 {
	n, bits := s.leb()
	unused := 64 - min(bits, 64)
	return int64(n) << unused >> unused
}

func (s *section) leb() (n uint64, bits uint) {
	for {
		b := s.byte()
		n |= uint64(b&0x7f) << bits
		if bits += 7; b < 0x80 {
			return n, bits
		}
	}
}

// string reads up to a NUL, reusing buffer.
func (s *section) string(buffer []byte) []byte {
	buffer = buffer[:0]
	for len(buffer) <= maxString {
		if len(s.chunk) == 0 {
			s.refill()
		}
		part, rest, ended := bytes.Cut(s.chunk, []byte{0})
		buffer, s.chunk = append(buffer, part...), rest
		if ended {
			return buffer
		}
	}
	fail("%s has a string of over %d bytes", s.name, maxString)
	return nil
}

// length reads the length that starts a unit or a line table, which also tells 32-bit DWARF from 64-bit.
func (s *section) length() (end uint64, offsetSize uint8) {
	length, offsetSize := s.uint(4), uint8(4)
	if length == 0xffffffff {
		length, offsetSize = s.uint(8), 8
	}
	return s.after(length), offsetSize
}
