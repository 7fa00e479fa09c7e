package tables

import (
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
	"weak"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/shapes"
	"github.com/proffs/proffs/resolve/internal/spill"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	maxConcurrentReads = 4
	// waitTimeout bounds each wait for other reads, since those may hang.
	waitTimeout = 2 * time.Second
	// firstRoom is the memory for tables until SetRoom is called.
	firstRoom = 64 << 20
)

// Reader makes Tables. Copies of one file share theirs. Any goroutine may use it.
type Reader struct {
	locator debuginfo.Locator
	slots   chan struct{}
	store   *spill.Store

	mu        sync.Mutex // guards the two maps
	byContent map[source]weak.Pointer[Tables]
	reading   map[source]chan struct{} // closed when that read is over
}

// source is the files that tables are made from. Who could not open a debug file must not get its names from another.
type source struct {
	binary elffile.Content
	debug  elffile.Stamp
}

// NewReader returns a Reader.
func NewReader(locator debuginfo.Locator) *Reader {
	return &Reader{
		locator:   locator,
		slots:     make(chan struct{}, maxConcurrentReads),
		store:     spill.NewStore(firstRoom),
		byContent: map[source]weak.Pointer[Tables]{},
		reading:   map[source]chan struct{}{},
	}
}

// SetRoom says how much memory the tables that are made from now on may take together. The rest go to disk.
func (r *Reader) SetRoom(bytes int) { r.store.SetRoom(bytes) }

// SetShare says how much that room is at best.
func (r *Reader) SetShare(bytes int) { r.store.SetShare(bytes) }

// Bytes returns the working memory of the reads that are under way.
func (r *Reader) Bytes() int { return len(r.slots) * 2 * r.store.RunBytes() }

// Close closes the file of the tables that are on disk.
func (r *Reader) Close() { r.store.Close() }

// Load returns the tables of a binary, with those of its debug file if one is found soon. It blocks.
func (r *Reader) Load(b *elffile.File, path string) (*Tables, error) {
	target := debuginfo.TargetOf(b)
	debug := r.locator.FindSoon(b, target, path)
	defer debug.Close()
	from := source{b.Content, debug.Stamp()}
	defer r.awaitSameContent(from)()
	r.mu.Lock()
	shared := r.byContent[from].Value()
	r.mu.Unlock()
	if shared != nil {
		return shared, nil
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-time.After(waitTimeout):
	}
	t, err := r.read(b, debug, target)
	if debug != nil && errors.Is(err, spill.ErrNoRoom) {
		return r.readWithout(b, from, target, err)
	}
	return t, err
}

// readWithout reads a binary whose debug file did not fit. A reader's search for one tries it again.
func (r *Reader) readWithout(b *elffile.File, from source, target debugfile.Target, why error) (*Tables, error) {
	own, err := r.read(b, nil, target)
	if err != nil {
		return nil, err
	}
	t := *own // as those are shared with users who cannot open the debug file
	t.debugLeftOut = why
	r.share(from, &t)
	return &t, nil
}

func (r *Reader) share(from source, t *Tables) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byContent[from] = weak.Make(t)
}

// awaitSameContent waits a while for a load of the same file by another path, so that the tables are made once.
// The caller calls done when its own load is over.
func (r *Reader) awaitSameContent(c source) (done func()) {
	r.mu.Lock()
	over, underWay := r.reading[c]
	if !underWay {
		over = make(chan struct{})
		r.reading[c] = over
	}
	r.mu.Unlock()
	if underWay {
		select {
		case <-over:
		case <-time.After(waitTimeout):
		}
		return func() {}
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.reading, c)
		close(over)
	}
}

// read fails only if the binary could not be read whole and unchanged, or its tables fit nowhere. The debug file may be nil.
func (r *Reader) read(b, debug *elffile.File, target debugfile.Target) (*Tables, error) {
	t := &Tables{Content: b.Content, Target: target, version: b.Version(), nativeImage: b.Section(".svm_heap") != nil}
	for _, segment := range b.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 {
			header := segment.ProgHeader
			header.Off += uint64(b.Content.Member.Offset)
			t.Segments = append(t.Segments, header)
		}
	}
	t.functions, t.arrays = new(functionCache), r.store.NewSet()
	var debugELF *elf.File
	switch {
	case debug != nil:
		debugELF = debug.File
		t.noteDebugFile(debug)
	case lines.Has(b.File):
		t.DWARF, t.LargeDWARF = OwnDWARF, debuginfo.HasLargeDWARF(b)
	}
	// Each table is of use without the others, and without an unwind table there are still frame pointers.
	t.Symbols, t.damage = symtab.Load(t.arrays, b.File, debugELF)
	t.Go, _ = gotab.Load(t.arrays, b.File)
	if t.Arch = arch.Of(b.Machine, b.Class); b.Machine == elf.EM_ARM {
		t.Arch = nil
	} else {
		t.loadUnwind(b.File, debugELF)
		t.Shapes = shapes.NewReader(t.Arch, t.Segments, t.Symbols, b.Entry)
	}
	if err := b.ReadError(); err != nil {
		return nil, err
	}
	if err := t.arrays.Err(); err != nil {
		t.arrays.Discard()
		return nil, fmt.Errorf("%w, or raise the setting memory", err)
	}
	if debug.ReadError() != nil {
		return r.read(b, nil, target)
	}
	r.share(source{b.Content, debug.Stamp()}, t)
	return t, nil
}

func (t *Tables) loadUnwind(f, debug *elf.File) {
	var err error
	if t.Unwind, err = cfi.LoadWithDebugFile(t.arrays, t.Arch, f, debug); err == nil {
		err = t.Unwind.Damage()
	}
	if _, damaged := errors.AsType[cfi.DamageError](err); damaged {
		t.unwindDamage = err
	}
}

func (t *Tables) noteDebugFile(debug *elffile.File) {
	t.HasDebugFile, t.DebugStamp, t.debugLeftOut = true, debug.Stamp(), nil
	if lines.Has(debug.File) {
		t.DWARF, t.LargeDWARF = SeparateDWARF, debuginfo.HasLargeDWARF(debug)
	}
}

// WithDebugFile returns a binary's tables now that its debug file has been found. If b is nil, as when the binary is
// gone, they keep the old symbols, and the debug file's name the rest.
func (r *Reader) WithDebugFile(old *Tables, b, debug *elffile.File) *Tables {
	if b != nil {
		if t, err := r.read(b, debug, old.Target); err == nil {
			return t
		}
		return old
	}
	t := *old
	t.noteDebugFile(debug)
	t.functions, t.debugArrays = new(functionCache), r.store.NewSet()
	if t.debugSymbols, _ = symtab.Load(t.debugArrays, debug.File, nil); t.debugSymbols == nil {
		t.debugArrays = nil // without them, DWARF still gives names
	}
	return &t
}

// Prune forgets the tables that have been garbage collected.
func (r *Reader) Prune() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byContent, func(_ source, t weak.Pointer[Tables]) bool { return t.Value() == nil })
}
