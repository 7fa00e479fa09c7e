package metadata

import (
	"bytes"
	"errors"
	"strings"
)

var (
	errNotPortable = errors.New("it is not a portable PDB; build with DebugType portable or embedded")
	errOtherBuild  = errors.New("it is of another build; deploy the one that was built with the assembly, and restart the program")
)

// PDB is the part of a portable PDB that gives lines. It is much smaller than the file, which may hold whole sources.
type PDB struct {
	documents []string
	methods   []methodPoints // by row of MethodDef, from 1
	points    []byte         // the blobs of sequence points
	size      int
}

type methodPoints struct{ document, start, end uint32 }

// point is a sequence point: where the IL of a statement starts. Code that is no statement's has the line 0.
type point struct {
	offset uint32
	Line
}

// Line is a line of a source file. The zero value is none.
type Line struct {
	File   string
	Number int32
}

// ParsePDB reads a file if it has that id. It keeps none of the file's memory.
func ParsePDB(file []byte, id PDBID) (*PDB, error) {
	const documentName, methodDocument, methodSequencePoints, methodBytes, stringBytes = 0, 0, 1, 12, 16
	r := reader{from: bytes.NewReader(file)}
	if r.u32(0) != rootSignature {
		return nil, errNotPortable
	}
	streams := r.streams(0)
	own := r.bytes(streams["#Pdb"].start, int64(len(id)))
	rows, largeHeaps, at := r.tableHeader(streams["#~"].start)
	guid, blob, documentIndex := heapIndexBytes(largeHeaps, guidHeap), heapIndexBytes(largeHeaps, blobHeap), indexBytes(&rows, document)
	documents := newRowSet(at, rows[document], blob, guid, blob, guid)
	methods := newRowSet(documents.end(), rows[methodDebugInformation], documentIndex, blob)
	blobs := streams["#Blob"]
	switch {
	case r.err != nil || max(methods.end(), blobs.end) > int64(len(file)):
		return nil, errDamaged
	case PDBID(own) != id:
		return nil, errOtherBuild
	}
	// Rows may share blobs, so a small file could stand for any size.
	p := &PDB{size: stringBytes*int(documents.count) + methodBytes*int(methods.count)}
	for row := int64(1); row <= documents.count && r.err == nil && p.size <= MaxPDBBytes; row++ {
		name, work := r.documentName(blobs, r.cell(&documents, row, documentName))
		p.documents, p.size = append(p.documents, name), p.size+work
	}
	for row := int64(1); row <= methods.count && r.err == nil && p.size <= MaxPDBBytes; row++ {
		start, points := len(p.points), r.blob(blobs, r.cell(&methods, row, methodSequencePoints), MaxPDBBytes)
		p.points, p.size = append(p.points, points...), p.size+len(points)
		p.methods = append(p.methods, methodPoints{uint32(r.cell(&methods, row, methodDocument)), uint32(start), uint32(len(p.points))})
	}
	switch {
	case r.err != nil:
		return nil, errDamaged
	case p.size > MaxPDBBytes:
		return nil, ErrTooLarge
	}
	return p, nil
}

// documentName joins a path from its separator and its parts, each a blob. It also returns the bytes that it has read.
func (r *reader) documentName(blobs span, index int64) (string, int) {
	const maxBytes = 4096
	list := r.blob(blobs, index, maxBytes)
	if len(list) == 0 {
		return "", 0
	}
	var parts []string
	size, indexes := len(list), numbers{rest: list[1:]}
	for len(indexes.rest) > 0 && size < maxBytes {
		part := r.blob(blobs, int64(indexes.unsigned()), maxBytes)
		parts, size = append(parts, string(part)), size+len(part)
	}
	if indexes.failed || size >= maxBytes {
		return "", size
	}
	return strings.ToValidUTF8(strings.Join(parts, strings.Trim(string(list[:1]), "\x00")), "\uFFFD"), size
}

// Bytes estimates the memory held.
func (p *PDB) Bytes() int { return p.size }

// pointsOf returns a method's sequence points in order, or nil if they make no sense.
func (p *PDB) pointsOf(row uint32) (points []point) {
	const maxPoints = 1 << 16
	if row < 1 || int(row) > len(p.methods) {
		return nil
	}
	m := p.methods[row-1]
	n, document := numbers{rest: p.points[m.start:m.end]}, m.document
	if n.unsigned(); document == 0 { // past the signature of its locals
		document = n.unsigned()
	}
	var offset uint32
	var line int32
	for len(n.rest) > 0 {
		distance := n.unsigned()
		if distance == 0 && len(points) > 0 {
			document = n.unsigned()
			continue
		}
		offset += distance
		next := point{offset: offset}
		if lines, columns := n.unsigned(), n.unsigned(); lines != 0 || columns != 0 {
			if line == 0 {
				line = int32(n.unsigned())
			} else {
				line += n.signed()
			}
			if n.unsigned(); line < 1 || document < 1 || int(document) > len(p.documents) { // past its column
				return nil
			}
			if file := p.documents[document-1]; file != "" {
				next.Line = Line{file, line}
			}
		}
		if points = append(points, next); n.failed || offset >= maxILBytes || len(points) > maxPoints {
			return nil
		}
	}
	return points
}
