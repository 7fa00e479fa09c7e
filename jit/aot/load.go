package aot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"

	"github.com/proffs/proffs/jit/aot/internal/rotation"
)

// Options adjust Load. The zero value works.
type Options struct {
	// Open replaces os.Open, for the map and its rotated parts. Its error must match fs.ErrNotExist for an absent file.
	Open func(path string) (*os.File, error)
	// Progress is told how many bytes have been read, several times a megabyte. The total is 0 for a pipe.
	Progress func(done, total int64)
	// MaxBytes bounds the memory that loading keeps. 0 is no bound.
	MaxBytes int
}

// Load reads the map at path, with its earlier parts PATH.0, PATH.1 and so on if the log was rotated.
// What is wrong with a file's content is an *Error.
func Load(path string, options Options) (*Map, error) {
	if options.Open == nil {
		options.Open = os.Open
	}
	if options.Progress == nil {
		options.Progress = func(_, _ int64) {}
	}
	if options.MaxBytes == 0 {
		options.MaxBytes = math.MaxInt
	}
	m, err := readParts(path, []rotation.Part{{Path: path}}, options)
	piece, ok := errors.AsType[*Error](err)
	if !ok || !piece.lacksStart && !piece.lacksEnd {
		return m, err
	}
	if whole := partSyntax.FindStringSubmatch(path); whole != nil && opens(whole[1], options) {
		return nil, &Error{Fault: Incomplete, text: fmt.Sprintf("%s is only one part of a rotated log; give %s, and its parts are found", path, whole[1])}
	}
	if piece.lacksEnd {
		return nil, piece
	}
	parts, err := rotation.Parts(path, options.Open)
	switch {
	case errors.Is(err, rotation.ErrNoParts):
		return nil, piece
	case errors.Is(err, rotation.ErrBroken):
		return nil, refuse(Incomplete, path, "is the end of a rotated log, and an earlier part is lost: unless it has filesize=0, java keeps only the last 120 MB")
	case err != nil:
		return nil, err
	}
	return readParts(path, parts, options)
}

var partSyntax = regexp.MustCompile(`^(.+)\.[0-9]{1,3}$`)

func opens(path string, options Options) bool {
	file, err := options.Open(path)
	if err == nil {
		file.Close()
	}
	return err == nil
}

func readParts(path string, parts []rotation.Part, options Options) (*Map, error) {
	p := newParser(options.MaxBytes)
	meter := progressReader{report: options.Progress}
	for _, part := range parts {
		meter.total += part.Size
	}
	for _, part := range parts {
		file, err := options.Open(part.Path)
		if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		if err == nil {
			meter.from, meter.total = file, max(meter.total, info.Size())
			p.rereadable = info.Mode().IsRegular()
			err = p.read(part.Path, &meter)
		}
		file.Close()
		if err != nil {
			return nil, err
		}
	}
	return p.finish(path)
}

// progressReader is a reader that reports progress.
type progressReader struct {
	from        io.Reader
	done, total int64
	report      func(done, total int64)
}

func (m *progressReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	m.done += int64(n)
	m.report(m.done, m.total)
	return n, err
}

const (
	// bufferBytes holds any line that names a method, as each of its three symbols is under 64 KiB, and stays in the
	// CPU's cache. Of a longer line, a huge string's, only the start matters.
	bufferBytes = 256 << 10
	sniffBytes  = 512
)

// read passes a file's lines to the parser.
func (p *parser) read(path string, file io.Reader) error {
	p.path, p.number = path, 0
	lines := bufio.NewReaderSize(file, bufferBytes)
	start, err := lines.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if p.stage == beforeTitle {
		if err := sniff(path, start); err != nil {
			return err
		}
	}
	if byteOrderMark := "\ufeff"; bytes.HasPrefix(start, []byte(byteOrderMark)) {
		_, _ = lines.Discard(len(byteOrderMark)) // they are buffered
	}
	for preamble, continued := 0, false; ; {
		line, readErr := lines.ReadSlice('\n')
		if p.stage == beforeTitle {
			if preamble += len(line); preamble > rotation.MaxPreamble {
				return p.noMap(path, fmt.Sprintf("none starts in its first %d MiB", rotation.MaxPreamble>>20))
			}
		}
		if !continued {
			p.number++
			p.unfinished = errors.Is(readErr, io.EOF)
			if err := p.line(line); err != nil {
				return err
			}
		}
		switch {
		case readErr == nil:
			continued = false
		case errors.Is(readErr, bufio.ErrBufferFull):
			continued = true
		case errors.Is(readErr, io.EOF):
			return nil
		default:
			return readErr
		}
	}
}
