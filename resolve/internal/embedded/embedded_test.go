package embedded

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
)

// library is the smallest ELF file with one segment of two pages.
func library() []byte {
	const headerBytes, segmentBytes = 64, 56
	file, _ := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Phoff: headerBytes, Phentsize: segmentBytes, Phnum: 1},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Filesz: 2 * pageBytes},
	})
	return append(file, make([]byte, 2*pageBytes-len(file))...)
}

func zipOf(t testing.TB, method uint16, names ...string) []byte {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range names {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		if err == nil {
			_, err = member.Write(library())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func TestAt(t *testing.T) {
	two, page := zipOf(t, zip.Store, "a.so", "../b.so"), make([]byte, pageBytes)
	for name, c := range map[string]struct {
		file   []byte
		offset int64
		want   string
	}{
		"the first of a zip":     {two, pageBytes, "!/a.so"},
		"the second":             {two, 3 * pageBytes, "!/../b.so"},
		"a zip after a launcher": {slices.Concat([]byte("#!/bin/sh\n"), two), pageBytes, "!/a.so"},
		"a compressed member":    {zipOf(t, zip.Deflate, "a.so"), 64, "none"},
		"a zip that is cut":      {two[:len(two)-9], pageBytes, "damaged"},
		"no archive":             {slices.Concat(page, library(), page), 2 * pageBytes, "!0x1000"},
		"past its segments":      {slices.Concat(page, library(), page), 3 * pageBytes, "none"},
		"past the end":           {two, 1 << 40, "none"},
	} {
		m, err := At(bytes.NewReader(c.file), int64(len(c.file)), c.offset)
		got := m.Suffix
		if _, damaged := errors.AsType[*ZipError](err); damaged {
			got = "damaged"
		} else if errors.Is(err, ErrNone) {
			got = "none"
		}
		if got != c.want {
			t.Errorf("%s: got %+v, %v; want %s", name, m, err, c.want)
		}
	}
}

func FuzzAt(f *testing.F) {
	f.Add(zipOf(f, zip.Store, "a.so", "a.so"), int64(3*pageBytes))
	f.Add(append(make([]byte, pageBytes), library()...), int64(2*pageBytes))
	f.Fuzz(func(t *testing.T, data []byte, offset int64) {
		file, size := bytes.NewReader(data), int64(len(data))
		m, err := At(file, size, offset)
		if err != nil {
			return
		}
		if m.Offset <= 0 || offset < m.Offset || offset >= m.Offset+m.Size || m.Offset+m.Size > size {
			t.Errorf("offset %d of %d bytes is not in %+v", offset, size, m)
		}
		if named := Named(file, size, m.Suffix); !slices.Contains(named, m) && len(named) < maxCandidates {
			t.Errorf("%+v is not among %+v", m, named)
		}
	})
}

// lld aligns addresses to the largest page, but packs the file, so the page size decides where the code's mapping starts.
func TestASegmentIsMappedFromItsFirstPage(t *testing.T) {
	code := elf.ProgHeader{Type: elf.PT_LOAD, Off: 0x15a40, Vaddr: 0x25a40, Filesz: 0x100}
	for page, first := range map[int]uint64{4 << 10: 0x15000, 16 << 10: 0x14000, 64 << 10: 0x10000} {
		for offset := uint64(0); offset < 0x30000; offset += uint64(page) {
			if got := SegmentMaps(code, offset, page); got != (offset == first) {
				t.Errorf("with pages of %d bytes, from %#x: got %v", page, offset, got)
			}
		}
	}
}
