package singlestep

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

const stackBytes = 32 << 10

// An unwinder asks package resolve about a tracee, as the collector does.
type unwinder struct {
	*tracee
	resolver *resolve.Resolver
	process  *resolve.Process
	mapped   []resolve.Mapping

	keys   map[uint64]uint64        // of sites, by address
	sites  map[uint64]*resolve.Site // by key
	stack  resolve.Stack
	chain  []uint64
	buffer [stackBytes]byte
}

// failOnLog makes a test fail if the resolver recovers from a panic.
type failOnLog struct{ *tracee }

func (f failOnLog) Write(line []byte) (int, error) {
	f.Errorf("%s", line)
	return len(line), nil
}

type noChanges struct{}

func (noChanges) Renamed(*resolve.Site)                                   {}
func (noChanges) Replaced(resolve.Time, map[*resolve.Site][]resolve.Span) {}

func newUnwinder(p *tracee) *unwinder {
	log := slog.New(slog.NewTextHandler(failOnLog{p}, &slog.HandlerOptions{Level: slog.LevelError}))
	u := &unwinder{tracee: p, keys: map[uint64]uint64{}, sites: map[uint64]*resolve.Site{}}
	u.resolver = resolve.New(resolve.Config{Log: log, Changes: noChanges{}})
	u.process = u.resolver.NewProcess(resolve.PID(p.pid), jit.Now())
	p.Cleanup(func() {
		u.process.Exit()
		u.resolver.Deliver()
		u.resolver.Close()
	})
	u.readMappings()
	return u
}

func (u *unwinder) readMappings() {
	u.readRegions()
	maps, err := resolve.ReadMappings(resolve.PID(u.pid))
	u.must(err)
	if u.emulated {
		u.must(procmaps.Scan(resolve.PID(u.pid), func(r procmaps.Region) {
			if r.Inode != 0 && !r.Writable && !r.Executable {
				maps = append(maps, r.Mapping)
			}
		}))
	}
	for _, m := range maps {
		if !slices.Contains(u.mapped, m) {
			u.process.Map(m, jit.Now())
			clear(u.keys)
		}
	}
	u.mapped = maps
}

func (u *unwinder) resolve(sample *resolve.Sample) *resolve.Stack {
	sample.Time, sample.Depth = jit.Now(), 1024
	if u.process.Resolve(sample, &u.stack) {
		return &u.stack
	}
	done := false
	u.process.Defer(sample, func(s *resolve.Stack) {
		u.stack, done = resolve.Stack{Sites: slices.Clone(s.Sites), Truncated: s.Truncated}, true
	})
	for u.resolver.Deliver(); !done; u.resolver.Deliver() {
		time.Sleep(20 * time.Microsecond)
	}
	return &u.stack
}

// unwind returns the keys of the callers of a stopped thread, innermost first.
func (u *unwinder) unwind(r *registers, callers []uint64) (_ []uint64, truncated bool) {
	sample := &resolve.Sample{
		IP: r.pc, Registers: r.sampled, Stack: u.read(r.sp, u.buffer[:max(1, min(stackBytes, u.regionAt(r.sp).end-r.sp))]),
	}
	sample.UserChain = u.followFramePointers(r, sample.Stack)
	stack := u.resolve(sample)
	for _, site := range stack.Sites[1:] {
		if site.Place().Image == "[unknown]" && stack.Truncated { // it only carries a note
			break
		}
		callers = append(callers, site.Key())
		if u.sites[site.Key()] == nil {
			u.sites[site.Key()] = site
		}
	}
	return callers, stack.Truncated
}

// followFramePointers does as the kernel's perf_callchain_user does, for as long as memory can be read.
func (u *unwinder) followFramePointers(r *registers, copied []byte) []uint64 {
	const maxFrames = 127
	u.chain = append(u.chain[:0], r.pc)
	for fp := r.fp; len(u.chain) < maxFrames; {
		var frame [16]byte
		if offset, size := fp-r.sp, 2*u.word; offset < uint64(len(copied)) && uint64(len(copied))-offset >= size {
			copy(frame[:size], copied[offset:])
		} else if fp < 1<<16 || uint64(len(u.read(fp, frame[:size]))) < size {
			break
		}
		mask := ^uint64(0) >> (64 - 8*u.word)
		fp, u.chain = binary.LittleEndian.Uint64(frame[:])&mask, append(u.chain, binary.LittleEndian.Uint64(frame[u.word:])&mask)
	}
	return u.chain
}

// siteAt returns the key of an address's site.
func (u *unwinder) siteAt(address uint64) uint64 {
	key, known := u.keys[address]
	if !known {
		site := u.resolve(&resolve.Sample{IP: address}).Sites[0]
		key = site.Key()
		u.keys[address], u.sites[key] = key, site
	}
	return key
}

func (u *unwinder) method(key uint64) string {
	frames := u.sites[key].Place().Frames
	return frames[len(frames)-1].Method
}

func (u *unwinder) describe(keys ...uint64) string {
	var text []string
	for _, key := range keys {
		place := u.sites[key].Place()
		text = append(text, fmt.Sprintf("%s(%s:%x)", u.method(key), place.Image[strings.LastIndexByte(place.Image, '/')+1:], place.Address))
	}
	return strings.Join(text, " ")
}
