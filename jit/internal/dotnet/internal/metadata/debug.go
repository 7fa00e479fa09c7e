package metadata

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// MaxPDBBytes is the size of the largest PDB that is read.
const MaxPDBBytes = 32 << 20

// ErrTooLarge is for a PDB beyond MaxPDBBytes.
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", MaxPDBBytes>>20)

// PDBID is what ties a PDB to one build of an assembly.
type PDBID [20]byte

// PDBLink is what an assembly says of its portable PDB. The zero value means that it has none.
type PDBLink struct {
	ID       PDBID
	FileName string // with no directory
	embedded span
}

// PDBLink reads the image's debug directory.
func (a *Assembly) PDBLink() (PDBLink, error) {
	const (
		entryBytes, maxEntries                   = 28, 16
		stamp, minorVersion, kind, size, address = 4, 10, 12, 16, 20
		codeView, embeddedPDB, portable          = 2, 17, 'P'<<8 | 'M'
		guid, path, maxPathBytes                 = 4, 24, 4096
	)
	var link PDBLink
	r := reader{from: a.image}
	for i := range min((a.debugDirectory.end-a.debugDirectory.start)/entryBytes, maxEntries) {
		entry := a.place(a.debugDirectory.start) + i*entryBytes
		data := a.place(r.u32(entry + address))
		switch kind := r.u32(entry + kind); {
		case kind == codeView && r.u16(entry+minorVersion) == portable: // a ReadyToRun image has another, for its native code
			copy(link.ID[:16], r.bytes(data+guid, 16))
			copy(link.ID[16:], r.bytes(entry+stamp, 4))
			name := r.text(data+path, maxPathBytes)
			link.FileName = name[strings.LastIndexAny(name, `/\`)+1:]
		case kind == embeddedPDB:
			link.embedded = span{data, data + r.u32(entry+size)}
		}
	}
	if r.err != nil {
		return PDBLink{}, r.err
	}
	return link, nil
}

// IsEmbedded reports whether the PDB is in the assembly itself.
func (l PDBLink) IsEmbedded() bool { return l.embedded != span{} }

// EmbeddedPDB unpacks the PDB that is in the assembly.
func (a *Assembly) EmbeddedPDB(link PDBLink) ([]byte, error) {
	const headerBytes = 8
	r := reader{from: a.image}
	header := r.bytes(link.embedded.start, headerBytes)
	if r.err != nil {
		return nil, r.err
	}
	if !bytes.HasPrefix(header, []byte("MPDB")) {
		return nil, errDamaged
	}
	size, packed := binary.LittleEndian.Uint32(header[4:]), link.embedded.end-link.embedded.start-headerBytes
	if size > MaxPDBBytes || packed > MaxPDBBytes {
		return nil, ErrTooLarge
	}
	file := make([]byte, size)
	stream := io.NewSectionReader(a.image, link.embedded.start+headerBytes, max(packed, 0))
	if _, err := io.ReadFull(flate.NewReader(stream), file); err != nil {
		return nil, fmt.Errorf("it cannot be unpacked: %w", err)
	}
	return file, nil
}
