package lines

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is what RFC 8878 asks decoders to support.
const maxZstdWindow = 8 << 20

// compressedSection is the raw bytes of a compressed section. debug/elf's decompressor is slower, and cannot resume
// on another descriptor of the same file, which the Cache needs.
type compressedSection struct {
	file   io.ReadSeeker
	start  int64 // of the compressed stream, after the compression header
	method elf.CompressionType
}

// rawReader reads a section without decompressing it.
func rawReader(s *elf.Section) io.ReadSeeker {
	plain := *s
	plain.Name, plain.Flags = "", 0
	return plain.Open()
}

// openCompressed returns nil unless the section is compressed. It returns the uncompressed size either way.
func openCompressed(f *elf.File, s *elf.Section, isZdebug bool) (*compressedSection, uint64) {
	p := &compressedSection{file: rawReader(s), start: 12, method: elf.COMPRESS_ZLIB}
	flagged := s.Flags&elf.SHF_COMPRESSED != 0
	if !flagged && !isZdebug {
		return nil, s.Size
	}
	var header [12]byte
	if _, err := io.ReadFull(p.file, header[:]); err != nil {
		fail("%s: %w", s.Name, err)
	}
	switch {
	case flagged:
		if p.method = elf.CompressionType(binary.LittleEndian.Uint32(header[:])); f.Class == elf.ELFCLASS64 {
			p.start = 24
		}
		return p, s.Size
	case string(header[:4]) == "ZLIB":
		return p, binary.BigEndian.Uint64(header[4:])
	}
	return nil, s.FileSize
}

// inflater yields a section's content from its start. Between reads, input.file may be replaced by a reopened one.
type inflater struct {
	io.Reader
	input *input
}

type input struct {
	file io.ReadSeeker
	at   int64
}

func (in *input) Read(buffer []byte) (int, error) {
	if _, err := in.file.Seek(in.at, io.SeekStart); err != nil {
		return 0, err
	}
	n, err := in.file.Read(buffer)
	in.at += int64(n)
	return n, err
}

func (p *compressedSection) open() (*inflater, error) {
	in := &input{p.file, p.start}
	buffered := bufio.NewReaderSize(in, 2*pageSize)
	switch p.method {
	case elf.COMPRESS_ZLIB:
		// The checksum follows the last byte, which no lookup reads past, so it is not worth computing.
		var header [2]byte
		if _, err := io.ReadFull(buffered, header[:]); err != nil {
			return nil, err
		}
		const deflate, presetDictionary = 8, 0x20
		if header[0]&0xf != deflate || header[1]&presetDictionary != 0 || binary.BigEndian.Uint16(header[:])%31 != 0 {
			return nil, errors.New("its zlib header is damaged")
		}
		return &inflater{flate.NewReader(buffered), in}, nil
	case elf.COMPRESS_ZSTD:
		// With a concurrency of 1 it starts no goroutine, and so needs no closing.
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return &inflater{decoder, in}, err
	}
	return nil, fmt.Errorf("it is compressed by the unknown method %d", p.method)
}
