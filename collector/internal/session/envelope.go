package session

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/proffs/proffs/collector/refusal"
)

var errOverLimit = errors.New("over the limit")

// limitedWriter counts what is written, and refuses more than its allowance.
type limitedWriter struct {
	out                io.Writer
	written, allowance int64
}

func (m *limitedWriter) Write(b []byte) (int, error) {
	if m.written += int64(len(b)); m.written > m.allowance {
		return 0, errOverLimit
	}
	return m.out.Write(b)
}

// write writes a session file, or fails with errOverLimit rather than write more than allowance bytes.
func write(file io.Writer, s *Session, allowance int64) error {
	sum := newChecksum()
	out := &limitedWriter{out: io.MultiWriter(file, sum), allowance: allowance}
	if _, err := out.Write(binary.LittleEndian.AppendUint32([]byte(magic), version)); err != nil {
		return err
	}
	body, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return err
	}
	e := encoder{out: body}
	if e.session(s); e.err != nil {
		return e.err
	}
	if err := body.Close(); err != nil {
		return err
	}
	if err := pad(out, (e.weight-freeWeight)/weightPerByte+1-out.written); err != nil {
		return err
	}
	if _, err := out.Write(binary.LittleEndian.AppendUint64(nil, uint64(out.written+trailerBytes))); err != nil {
		return err
	}
	_, err = out.Write(binary.LittleEndian.AppendUint32(nil, sum.Sum32()))
	return err
}

// pad writes a frame that zstd skips, so that samples that compress very well are not refused as a
// decompression bomb.
func pad(out io.Writer, missing int64) error {
	if missing <= 0 {
		return nil
	}
	frame, err := (&zstd.Header{Skippable: true, SkippableSize: uint32(missing)}).AppendTo(nil)
	if err == nil {
		_, err = out.Write(append(frame, make([]byte, missing)...))
	}
	return err
}

// read reads a session file. Its errors do not name the file; the caller adds that. take is told of the memory as
// it is used, and may refuse it.
func read(file io.ReaderAt, size int64, take func(bytes int) error) (*Session, error) {
	if err := checkEnvelope(file, size); err != nil {
		return nil, err
	}
	frames := io.NewSectionReader(file, int64(headerBytes), size-int64(headerBytes+trailerBytes))
	body, err := zstd.NewReader(frames, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	d := newDecoder(min(freeWeight+weightPerByte*size, maxWeight))
	d.take = take
	s, err := d.decode(body)
	if _, failedToRead := errors.AsType[*fs.PathError](err); err == nil || failedToRead || isForMemory(err) {
		return s, err
	}
	if errors.Is(err, errTooHeavy) {
		return nil, refusal.New(refusal.TooLarge, "%w, so proffs did not write it; delete it", err)
	}
	return nil, refusal.New(refusal.Corrupt, "its content is damaged (%w); copy it again, or delete it", err)
}

func checkEnvelope(file io.ReaderAt, size int64) error {
	if size > maxFileBytes {
		return refusal.New(refusal.TooLarge, "it has %d bytes, and a session has at most %d; delete it", size, int64(maxFileBytes))
	}
	cutShort := refusal.New(refusal.Corrupt, "it is truncated, or its end is damaged; wait if it is still being copied, or copy it again")
	header, trailer := make([]byte, min(size, int64(headerBytes))), make([]byte, trailerBytes)
	if _, err := file.ReadAt(header, 0); err != nil && size > 0 {
		return err
	}
	if !strings.HasPrefix(magic, string(header[:min(len(header), len(magic))])) {
		return refusal.New(refusal.Corrupt, "it is not a proffs session, or its start is damaged; copy it again, or delete it")
	}
	if size < int64(headerBytes+trailerBytes) {
		return cutShort
	}
	if found := binary.LittleEndian.Uint32(header[len(magic):]); found > version {
		return refusal.New(refusal.Unsupported,
			"it says that its format is version %d, and this proffs reads version %d; use a newer proffs", found, version)
	} else if found != version {
		return refusal.New(refusal.Corrupt, "its format version is damaged; copy it again, or delete it")
	}
	if _, err := file.ReadAt(trailer, size-trailerBytes); err != nil {
		return err
	}
	if binary.LittleEndian.Uint64(trailer) != uint64(size) {
		return cutShort
	}
	sum := newChecksum()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size-int64(sum.Size()))); err != nil {
		return err
	}
	if sum.Sum32() != binary.LittleEndian.Uint32(trailer[8:]) {
		return refusal.New(refusal.Corrupt, "it is damaged: its checksum does not match; copy it again, or delete it")
	}
	return nil
}
