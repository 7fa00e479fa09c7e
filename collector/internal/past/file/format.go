package file

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"path"
	"syscall"

	"github.com/klauspost/compress/zstd"

	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
)

// A file is the magic, the version, and blocks. A block is its length, its content, and a checksum of both.
const (
	magic       = "\x89propast"
	version     = 1
	headerBytes = len(magic) + 4

	lengthBytes = 4
	frameBytes  = lengthBytes + crc32.Size

	maxFileBytes   = 1 << 30
	maxTableBytes  = 1 << 30
	maxWindowBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendBlock(b, content []byte) []byte {
	start := len(b)
	b = append(binary.LittleEndian.AppendUint32(b, uint32(len(content))), content...)
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

// blockLength returns the length of the block with which some bytes start, as far as they say.
func blockLength(b []byte) int64 {
	if len(b) < lengthBytes {
		return frameBytes
	}
	return int64(binary.LittleEndian.Uint32(b)) + frameBytes
}

func cutBlock(b []byte) (content, rest []byte, ok bool) {
	end := blockLength(b)
	if end > int64(len(b)) || crc32.Checksum(b[:end-crc32.Size], castagnoli) != binary.LittleEndian.Uint32(b[end-crc32.Size:]) {
		return nil, nil, false
	}
	return b[lengthBytes : end-crc32.Size], b[end:], true
}

// ErrDamaged is the cause of a file's being unreadable for good.
var ErrDamaged = errors.New("it is damaged")

func damaged(why string) error { return refusal.New(refusal.Corrupt, "%w: %s", ErrDamaged, why) }

// IsDamaged reports whether a file will never be read.
func IsDamaged(err error) bool { return errors.Is(err, ErrDamaged) }

var errRefused = errors.New("the disk refuses it")

// IsUnreadable reports whether an error is about one file: it is damaged, from a newer proffs, or refused by the disk.
func IsUnreadable(err error) bool {
	return IsDamaged(err) || errors.Is(err, errRefused) || err != nil && refusal.CauseOf(err) == refusal.Unsupported
}

func encodeHead(h *Head) ([]byte, error) {
	content, err := json.Marshal(h)
	return appendBlock(binary.LittleEndian.AppendUint32([]byte(magic), version), content), err
}

// headLength checks the start of a file, and returns the offset of the block after the head.
func headLength(b []byte) (int64, error) {
	if len(b) < headerBytes || string(b[:len(magic)]) != magic {
		return 0, damaged("it does not start as a file of the past does")
	}
	if found := binary.LittleEndian.Uint32(b[len(magic):]); found != version {
		return 0, refusal.New(refusal.Unsupported, "it says that its format is version %d, and this proffs reads version %d", found, version)
	}
	return int64(headerBytes) + blockLength(b[headerBytes:]), nil
}

func decodeHead(b []byte) (h *Head, rest []byte, err error) {
	if _, err := headLength(b); err != nil {
		return nil, nil, err
	}
	content, rest, ok := cutBlock(b[headerBytes:])
	if h = new(Head); !ok || json.Unmarshal(content, h) != nil {
		return nil, nil, damaged("its head cannot be read")
	}
	if min(h.SampleBytes, h.ActivityBytes) < 0 || max(h.SampleBytes, h.ActivityBytes) > maxTableBytes {
		return nil, nil, damaged("its head has an impossible size")
	}
	return h, rest, nil
}

// Encode returns a file that is not a journal. Only one by the second has no table of activity.
func Encode(h Head, samples, activity *store.Tables) ([]byte, error) {
	if h.SampleBytes, h.ActivityBytes = merge.Size(samples), 0; activity != nil {
		h.ActivityBytes = merge.Size(activity)
	}
	b, err := encodeHead(&h)
	if err != nil {
		return nil, err
	}
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxWindowBytes/4),
		zstd.WithLowerEncoderMem(true), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	for _, tables := range [...]*store.Tables{activity, samples} {
		var content bytes.Buffer
		if tables != nil {
			compressor.Reset(&content)
			if err := errors.Join(new(session.TableWriter).Write(compressor, tables), compressor.Close()); err != nil {
				return nil, err
			}
		}
		b = appendBlock(b, content.Bytes())
	}
	return b, nil
}

// Reader reads files. It is for one goroutine.
type Reader struct {
	Disk         Disk
	decompressor *zstd.Decoder
}

// read tells a bad sector, or a file of another owner, from a failure of the whole disk. It must not hold up the other files.
func (r *Reader) read(name string, offset, length int64) ([]byte, error) {
	b, err := r.Disk.Read(name, offset, length)
	for _, why := range [...]error{syscall.EIO, syscall.EBADMSG, syscall.EUCLEAN, syscall.EACCES} {
		if errors.Is(err, why) {
			return nil, fmt.Errorf("%w: %w", errRefused, why)
		}
	}
	return b, err
}

// Opened is a file whose head has been read.
type Opened struct {
	Name
	*Head
	reader  *Reader
	body    int64         // where the blocks after the head start
	journal *store.Tables // which is read whole
}

// Open reads a file's head. An error for which IsUnreadable is true does not name the file.
func (r *Reader) Open(name Name) (*Opened, error) {
	const usualHeadBytes = 2048
	length := int64(usualHeadBytes)
	if name.Level == Journal {
		length = maxFileBytes
	}
	b, err := r.read(name.Path(), 0, length)
	if err != nil {
		return nil, err
	}
	o := &Opened{Name: name, reader: r}
	if o.body, err = headLength(b); err == nil && o.body > length {
		b, err = r.read(name.Path(), 0, min(o.body, maxFileBytes))
	}
	if err != nil {
		return nil, err
	}
	if o.Head, b, err = decodeHead(b); err == nil && name.Level == Journal {
		o.journal, err = decodeRounds(o.Head, b)
	}
	return o, err
}

// Samples reads the samples.
func (o *Opened) Samples() (*store.Tables, error) {
	if o.journal != nil {
		return o.journal, nil
	}
	activity, err := o.reader.read(o.Path(), o.body, lengthBytes)
	if err != nil {
		return nil, err
	}
	return o.tables(o.body+blockLength(activity), maxFileBytes, o.SampleBytes)
}

// Activity reads rows that say at least when each process ran. They are a level finer than the samples.
func (o *Opened) Activity() (*store.Tables, error) {
	if o.Level <= Seconds {
		return o.Samples()
	}
	length, err := o.reader.read(o.Path(), o.body, lengthBytes)
	if err != nil {
		return nil, err
	}
	return o.tables(o.body, min(blockLength(length), maxFileBytes), o.ActivityBytes)
}

func (o *Opened) tables(offset, length int64, size int) (*store.Tables, error) {
	r := o.reader
	b, err := r.read(o.Path(), offset, length)
	if err != nil {
		return nil, err
	}
	content, _, ok := cutBlock(b)
	if !ok {
		return nil, damaged("it is cut short, or its checksum does not match")
	}
	if r.decompressor == nil { // with no goroutines, it needs no Close
		if r.decompressor, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes)); err != nil {
			return nil, err
		}
	}
	if err := r.decompressor.Reset(bytes.NewReader(content)); err != nil {
		return nil, damaged(err.Error())
	}
	return readTables(r.decompressor, size)
}

func readTables(records io.Reader, size int) (*store.Tables, error) {
	tables, err := session.ReadTables(records, int64(size))
	if err != nil {
		return nil, damaged(err.Error())
	}
	return tables, nil
}

// tempName is the file being written. Only the holder of the past's lock writes it.
const tempName = ".writing"

// Write replaces a file, whole or not at all, and makes that last.
func Write(disk Disk, name string, data []byte) error {
	err := disk.Create(tempName, data)
	if err == nil {
		err = disk.Sync(tempName)
	}
	if err == nil {
		err = disk.Rename(tempName, name)
	}
	if err != nil {
		_ = disk.Remove(tempName) // it gives back room, and the next write replaces it anyway
		return err
	}
	return disk.Sync(path.Dir(name))
}

// RemoveHalfWritten removes what a crash within Write has left.
func RemoveHalfWritten(disk Disk) error { return Remove(disk, tempName) }

// Remove is for a file that need not exist.
func Remove(disk Disk, name string) error {
	if err := disk.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Everything is a period that has all times.
var Everything = store.Period{From: math.MinInt64, To: math.MaxInt64}
