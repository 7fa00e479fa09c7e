// Package metadata reads the names of methods from a .NET assembly, which is a PE image with the tables of ECMA-335,
// partition II, and their lines from its portable PDB, which has more such tables.
//
// Of an assembly it reads only the rows that it is asked about. It trusts nothing in either.
package metadata

import (
	"cmp"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// ErrFormat is in every error that is the image's fault.
var ErrFormat = errors.New("it is damaged")

var (
	errNotPE      = fmt.Errorf("%w: it has no PE header", ErrFormat)
	errNoMetadata = fmt.Errorf("%w: its metadata cannot be found", ErrFormat)
	errDamaged    = fmt.Errorf("%w: its metadata makes no sense", ErrFormat)
)

// Open takes an image whose sections are either where the file has them or where a loader puts them.
func Open(image io.ReaderAt) (*Assembly, error) {
	const (
		peOffset, sectionCount, optionalSize, optional = 0x3c, 6, 20, 24
		pe32, pe32Directories, pe64Directories         = 0x10b, 96, 112
		metadataInCLIHeader, maxSections               = 8, 96
	)
	r := reader{from: image}
	header := r.u32(peOffset)
	if r.u16(0) != 'M'|'Z'<<8 || r.u32(header) != 'P'|'E'<<8 {
		return nil, cmp.Or(r.err, errNotPE)
	}
	directories := header + optional + pe64Directories
	if r.u16(header+optional) == pe32 {
		directories = header + optional + pe32Directories
	}
	cliHeader := r.u32(directories + 8*pe.IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR)
	debug := directories + 8*pe.IMAGE_DIRECTORY_ENTRY_DEBUG
	debugDirectory := span{r.u32(debug), r.u32(debug) + r.u32(debug+4)}
	sections := make([]pe.SectionHeader32, min(r.u16(header+sectionCount), maxSections))
	table := io.NewSectionReader(image, header+optional+r.u16(header+optionalSize), int64(binary.Size(sections)))
	if err := cmp.Or(r.err, binary.Read(table, binary.LittleEndian, sections)); err != nil {
		return nil, err
	}

	loaded := func(rva int64) int64 { return rva }
	inFile := func(rva int64) int64 {
		for _, s := range sections {
			if offset := rva - int64(s.VirtualAddress); 0 <= offset && offset < int64(s.SizeOfRawData) {
				return int64(s.PointerToRawData) + offset
			}
		}
		return 0
	}
	// An image that is as in the file may end before its addresses do, so that is tried first.
	for _, place := range [...]func(int64) int64{inFile, loaded} {
		r.err = nil
		if root := place(r.u32(place(cliHeader) + metadataInCLIHeader)); r.u32(root) == rootSignature {
			a := &Assembly{image: image, place: place, debugDirectory: debugDirectory}
			return a, a.readRoot(root)
		}
	}
	return nil, errNoMetadata
}
