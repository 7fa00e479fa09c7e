package metadata

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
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
	copy(image, "MZ")
	put(0x3c, header)
	copy(image[header:], "PE\x00\x00\x00\x00\x01")
	put(header+20, section-header-24, 0, 0x10b)
	put(header+24+96+8*14, rva)
	put(section+12, rva, 0, 0x200, 0, inFile)
	put(inFile+8, rva+root-inFile)
	copy(image[root:], "BSJB")
	put(root+18, 2, tables-root, 0, 0, 0, '#'|'~'<<8, 0, strings-root, 0, 64, 0)
	copy(image[root+40:], "#Strings")
	binary.LittleEndian.PutUint64(image[tables+8:], 1<<typeDef|1<<methodDef|1<<nestedClass)
	put(tables+24, 2, 0, 2, 0, 1, 0,
		0, 0, 6, 1, 0, 1, 1, 0, 0, 11, 0, 0, 1, 2, // the types
		0, 0, 0, 0, 16, 0, 1, 0, 0, 0, 0, 22, 0, 1, // the methods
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
func TestEveryMethodOfTheCoreLibraryHasAName(t *testing.T) {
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
	}
	for _, want := range []string{"System.String.Concat", "System.Object..ctor", "System.Collections.Generic.List`1.Enumerator.MoveNext"} {
		if !names[want] {
			t.Errorf("%s is not among %d names", want, len(names))
		}
	}
}

func FuzzAssembly(f *testing.F) {
	f.Add(tinyAssembly(), uint32(2))
	f.Fuzz(func(t *testing.T, image []byte, row uint32) {
		a, err := Open(bytes.NewReader(image))
		if err != nil {
			return
		}
		if name, err := a.MethodName(row); err == nil && (!utf8.ValidString(name) || len(name) > 3*(maxNesting+2)*maxNameBytes) {
			t.Errorf("got %q", name)
		}
	})
}
