package metadata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proffs/proffs/testdata/need"
)

// tinyAssembly has Shop.Cart with the method Total, and within it Item with the method Price.
func tinyAssembly() []byte {
	image := make([]byte, 0x400)
	put := func(at int, values ...uint16) {
		for i, value := range values {
			binary.LittleEndian.PutUint16(image[at+2*i:], value)
		}
	}
	const header, section, inFile, rva, root, tables, strings = 0x40, 0x138, 0x200, 0x2000, 0x220, 0x260, 0x300
	const debug, codeView, embedded, body = 0x340, 0x380, 0x3c0, 0x3e0
	copy(image, "MZ")
	put(0x3c, header)
	copy(image[header:], "PE\x00\x00\x00\x00\x01")
	put(header+20, section-header-24, 0, 0x10b)
	put(header+24+96+8*14, rva)
	put(header+24+96+8*6, rva+debug-inFile, 0, 2*28)
	put(debug+10, 'P'<<8|'M', 2, 0, 0, 0, rva+codeView-inFile)
	put(debug+28+12, 17, 0, 16, 0, rva+embedded-inFile)
	copy(image[codeView:], "RSDS0123456789abcdef\x01\x00\x00\x00C:\\obj\\Shop.pdb")
	copy(image[debug+4:], "ghij")
	copy(image[embedded:], "MPDB\x03\x00\x00\x00\x01\x03\x00\xfc\xffpdb")
	copy(image[body:], "\x22\x02\x17\x58\x26\x02\x17\x58\x2a") // two statements that add
	put(section+12, rva, 0, 0x200, 0, inFile)
	put(inFile+8, rva+root-inFile)
	copy(image[root:], "BSJB")
	put(root+18, 2, tables-root, 0, 0, 0, '#'|'~'<<8, 0, strings-root, 0, 64, 0)
	copy(image[root+40:], "#Strings")
	binary.LittleEndian.PutUint64(image[tables+8:], 1<<typeDef|1<<methodDef|1<<nestedClass)
	put(tables+24, 2, 0, 2, 0, 1, 0,
		0, 0, 6, 1, 0, 1, 1, 0, 0, 11, 0, 0, 1, 2, // the types
		rva+body-inFile, 0, 0, 0, 16, 0, 1, 0, 0, 0, 0, 22, 0, 1, // the methods
		2, 1)
	copy(image[strings:], "\x00Shop\x00Cart\x00Item\x00Total\x00Price\x00")
	return image
}

func TestMethodNames(t *testing.T) {
	a, err := Open(bytes.NewReader(tinyAssembly()))
	if err != nil {
		t.Fatal(err)
	}
	for row, want := range []string{"", "Shop.Cart.Total", "Shop.Cart.Item.Price", ""} {
		if got, err := a.MethodName(uint32(row)); got != want || errors.Is(err, ErrFormat) != (want == "") {
			t.Errorf("row %d: got %q, %v; want %q", row, got, err, want)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	noMetadata := tinyAssembly()
	clear(noMetadata[0x200:])
	for _, image := range [][]byte{make([]byte, 4096), noMetadata} {
		if _, err := Open(bytes.NewReader(image)); !errors.Is(err, ErrFormat) {
			t.Errorf("got %v", err)
		}
	}
}

// The core library is large enough for indexes of four bytes.
func TestEveryMethodOfTheCoreLibraryHasANameAndSoundIL(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Dir(need.Dotnet(t, "8")) + "/shared/*/*/System.Private.CoreLib.dll")
	image, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	a, err := Open(bytes.NewReader(image))
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for row := range uint32(a.methods.count) {
		name, err := a.MethodName(row + 1)
		if err != nil {
			t.Fatalf("row %d: %v", row+1, err)
		}
		names[name] = true
		r := reader{from: a.image}
		instructions, ok := decode(r.body(a, row+1))
		m := method{instructions: instructions}
		for i, in := range instructions {
			for _, target := range in.targets {
				_, found := m.index(target)
				ok = ok && found
			}
			ok = ok && (i+1 < len(instructions) || in.kind == jumps || in.kind == returns || in.kind == throws)
		}
		if !ok || r.err != nil {
			t.Errorf("%s: %v, %v", name, instructions, r.err)
		}
	}
	for _, want := range []string{"System.String.Concat", "System.Object..ctor", "System.Collections.Generic.List`1.Enumerator.MoveNext"} {
		if !names[want] {
			t.Errorf("%s is not among %d names", want, len(names))
		}
	}
}

func FuzzAssembly(f *testing.F) {
	pdb, err := ParsePDB(tinyPDB(), tinyID)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(tinyAssembly(), uint32(1))
	f.Add(tinyAssembly(), uint32(2))
	f.Fuzz(func(t *testing.T, image []byte, row uint32) {
		a, err := Open(bytes.NewReader(image))
		if err != nil {
			return
		}
		if name, err := a.MethodName(row); err == nil && (!utf8.ValidString(name) || len(name) > 3*(maxNesting+2)*maxNameBytes) {
			t.Errorf("got %q", name)
		}
		_, _ = a.Lines(pdb, row, []uint32{0})
		if link, err := a.PDBLink(); strings.ContainsAny(link.FileName, `/\`) {
			t.Errorf("got %q, %v", link.FileName, err)
		} else if link.IsEmbedded() {
			_, _ = a.EmbeddedPDB(link)
		}
	})
}
