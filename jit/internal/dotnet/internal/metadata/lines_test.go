package metadata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"
)

var tinyID = PDBID([]byte("0123456789abcdefghij"))

// tinyPDB is that of tinyAssembly. The statements of Total are on the lines 300 and 299 of /Shop.cs.
func tinyPDB() []byte {
	file := make([]byte, 0x100)
	put := func(at int, values ...uint16) {
		for i, value := range values {
			binary.LittleEndian.PutUint16(file[at+2*i:], value)
		}
	}
	const id, tables, blobs = 0x60, 0x80, 0xc0
	copy(file, "BSJB")
	put(18, 3, id, 0, 32, 0, '#'|'P'<<8, 'd'|'b'<<8, 0, 0, tables, 0, 64, 0, '#'|'~'<<8, 0, blobs, 0, 64, 0, '#'|'B'<<8, 'l'|'o'<<8, 'b')
	copy(file[id:], tinyID[:])
	binary.LittleEndian.PutUint64(file[tables+8:], 1<<document|1<<methodDebugInformation)
	put(tables+24, 1, 0, 1, 0, 9, 0, 0, 0, 1, 13)
	copy(file[blobs:], "\x00\x07Shop.cs\x03/\x00\x01\x0c\x00\x00\x00\x01\x81\x2c\x01\x04\x00\x01\x7f\x00")
	return file
}

func TestAnAssemblyLeadsToItsLines(t *testing.T) {
	a, err := Open(bytes.NewReader(tinyAssembly()))
	if err != nil {
		t.Fatal(err)
	}
	link, err := a.PDBLink()
	if err != nil || link.ID != tinyID || link.FileName != "Shop.pdb" {
		t.Fatalf("got %+v, %v", link, err)
	}
	if file, err := a.EmbeddedPDB(link); string(file) != "pdb" {
		t.Errorf("embedded: got %q, %v", file, err)
	}
	pdb, err := ParsePDB(tinyPDB(), link.ID)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := a.Lines(pdb, 1, []uint32{0, 4}); !maps.Equal(got, map[uint32]Line{0: {"/Shop.cs", 300}, 4: {"/Shop.cs", 299}}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := a.Lines(pdb, 1, []uint32{0, 8}); !errors.Is(err, errOtherIL) {
		t.Errorf("with an offset beyond its IL: got %v", err)
	}
}

func TestWhichReportedOffsetsHaveALine(t *testing.T) {
	const call, add, store, ret = "\x28\x01\x00\x00\x06", "\x58", "\x0a", "\x2a"
	for _, c := range []struct {
		name           string
		statements     []string // one a line
		reported, want []uint32 // by their index
	}{
		{"all are reported", []string{call, call, ret}, []uint32{0, 1, 2}, []uint32{0, 1, 2}},
		{"one follows unreported", []string{call, add, call}, []uint32{0, 2}, []uint32{2}},
		{"one that only moves", []string{call, "\x16" + store, call}, []uint32{0, 2}, []uint32{0, 2}},
		{"one behind a branch", []string{"\x2c\x01", ret, call}, []uint32{0, 1}, []uint32{1}},
		{"a call that may sink", []string{ret, call + store, add + store, call}, []uint32{0, 3}, []uint32{0}},
		{"a loop's body", []string{"\x2b\x05", call, "\x2d\xf9", ret}, []uint32{0, 2, 3}, []uint32{3}},
	} {
		var il []byte
		var points []point
		for i, statement := range c.statements {
			points, il = append(points, point{uint32(len(il)), Line{"a.cs", int32(i + 1)}}), append(il, statement...)
		}
		var reported, got []uint32
		for _, i := range c.reported {
			reported = append(reported, points[i].offset)
		}
		instructions, _ := decode(il)
		lines, err := linesOf(instructions, points, reported)
		for _, line := range lines {
			got = append(got, uint32(line.Number-1))
		}
		if slices.Sort(got); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v; want %v", c.name, got, err, c.want)
		}
	}
}

func FuzzPDB(f *testing.F) {
	f.Add(tinyPDB())
	f.Fuzz(func(t *testing.T, file []byte) {
		pdb, err := ParsePDB(file, tinyID)
		if err != nil {
			return
		}
		for row := range uint32(len(pdb.methods) + 2) {
			points := pdb.pointsOf(row)
			for i, p := range points {
				if i > 0 && p.offset <= points[i-1].offset || (p.File == "") != (p.Number == 0) || p.Number < 0 || !utf8.ValidString(p.File) {
					t.Fatalf("row %d: got %v", row, points)
				}
			}
		}
	})
}

func FuzzIL(f *testing.F) {
	f.Add([]byte("\x2b\x05\x28\x01\x00\x00\x06\x2d\xf9\x45\x01\x00\x00\x00\x00\x00\x00\x00\xfe\x01\x2a"), uint64(5), uint64(7))
	f.Fuzz(func(t *testing.T, il []byte, startsLine, isReported uint64) {
		instructions, _ := decode(il)
		var points []point
		var reported []uint32
		for i, in := range instructions {
			if startsLine>>(i%64)&1 != 0 {
				points = append(points, point{in.offset, Line{"a.cs", int32(i + 1)}})
			}
			if isReported>>(i%64)&1 != 0 {
				reported = append(reported, in.offset)
			}
		}
		if lines, err := linesOf(instructions, points, reported); err != nil || len(lines) > len(reported) {
			t.Errorf("got %v, %v", lines, err)
		}
	})
}
