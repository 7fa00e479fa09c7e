package elffile

import (
	"debug/elf"
	"hash/crc32"
	"hash/maphash"
	"io"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/resolve/internal/embedded"
)

const (
	// largeSection is the size from which a section is hashed only if names or stacks come from it. The rest of a large
	// binary is mostly DWARF and data.
	largeSection   = 4 << 20
	maxHashedBytes = 1 << 30
	maxRemembered  = 4096
)

// Content identifies the bytes of a file. A build id does not: anyone can copy one, and some builds fix theirs.
type Content struct {
	BuildID string
	Owner   uint32 // who chose the paths that are written in the file
	Member  embedded.Member
	Digest  Digest

	hash uint64 // with a secret seed, so that no file can be made to pass for another
}

// Digest tells apart, on any machine, two builds that have one build id. Its high half is a checksum of the code, and
// its low half one of the symbols' names, or 0 for a stripped file.
type Digest uint64

// Agrees reports whether two files are one build, of which one may have been stripped.
func (d Digest) Agrees(other Digest) bool {
	return d == other || d>>32 == other>>32 && (uint32(d) == 0 || uint32(other) == 0)
}

// Stamp is equal for two opens of one file that has not changed between them.
type Stamp struct {
	device, inode, mount uint64
	size, member         int64
	changed              syscall.Timespec
}

// Stamp is zero if f is nil or the vdso.
func (f *File) Stamp() Stamp {
	if f == nil || f.Info == nil {
		return Stamp{}
	}
	stat := f.stat()
	s := Stamp{device: stat.Dev, inode: stat.Ino, size: stat.Size, member: f.Content.Member.Offset, changed: stat.Ctim}
	if stat.Ctim.Nsec == 0 { // images such as squashfs have fixed times, and take turns on one device
		var mount unix.Statx_t
		_ = unix.Statx(int(f.file.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID_UNIQUE, &mount) // or it stays 0
		s.mount = mount.Mnt_id
	}
	return s
}

// Settled reports whether any write after the open would give the file another Stamp.
func (f *File) Settled() bool {
	return f.Info != nil && f.openedAt.Sub(time.Unix(f.stat().Ctim.Unix())).Abs() > clockTick
}

// Hasher completes the Content of files, and reads each only once. Any goroutine may use it.
type Hasher struct {
	seed maphash.Seed

	mu    sync.Mutex // guards known
	known map[Stamp]func() (sums, error)
}

type sums struct {
	hash   uint64
	digest Digest
}

// NewHasher returns a Hasher. Only Contents that one Hasher has completed can be compared.
func NewHasher() *Hasher {
	return &Hasher{seed: maphash.MakeSeed(), known: map[Stamp]func() (sums, error){}}
}

// Identify completes a file's Content. It blocks.
func (h *Hasher) Identify(f *File) error {
	stamp := f.Stamp()
	h.mu.Lock()
	sum := h.known[stamp]
	if sum == nil {
		if len(h.known) >= maxRemembered {
			clear(h.known)
		}
		sum = sync.OnceValues(func() (sums, error) { return sumsOf(f, h.seed), f.ReadError() })
		if f.Settled() {
			h.known[stamp] = sum
		}
	}
	h.mu.Unlock()
	found, err := sum()
	if err != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.known, stamp)
		return err
	}
	f.Content.hash, f.Content.Digest = found.hash, found.digest
	return nil
}

// sumsOf hashes what it can read: a part that is missing costs the tables that are made from it, and no more.
func sumsOf(f *File, seed maphash.Seed) sums {
	var all maphash.Hash
	all.SetSeed(seed)
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	code, names := crc32.New(castagnoli), crc32.New(castagnoli)
	buffer, room := make([]byte, 64<<10), int64(maxHashedBytes)
	add := func(part io.Reader, to ...io.Writer) {
		n, _ := io.CopyBuffer(io.MultiWriter(append(to, &all)...), io.LimitReader(part, room), buffer)
		room -= n
		maphash.WriteComparable(&all, n)
	}
	maphash.WriteComparable(&all, f.FileHeader)
	for _, p := range f.Progs {
		maphash.WriteComparable(&all, p.ProgHeader)
		if p.Type == elf.PT_LOAD && len(f.Sections) == 0 {
			add(p.Open(), code)
		}
	}
	for _, s := range f.Sections {
		maphash.WriteComparable(&all, s.SectionHeader)
		raw := io.NewSectionReader(f.bytes, f.Content.Member.Offset+int64(s.Offset), int64(s.FileSize)) // not inflated
		switch {
		case s.Type == elf.SHT_NOBITS:
		case s.Flags&elf.SHF_EXECINSTR != 0, strings.HasSuffix(s.Name, ".gopclntab"):
			add(raw, code)
		case s.Name == ".strtab":
			add(raw, names)
		case s.FileSize < largeSection, s.Type != elf.SHT_PROGBITS, s.Name == ".eh_frame", s.Name == ".debug_line":
			add(raw)
		}
	}
	return sums{all.Sum64(), Digest(code.Sum32())<<32 | Digest(names.Sum32())}
}
