package hotspot

import (
	"encoding/binary"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Variables of the JVM that vmStructs leaves out, by their names in .symtab.
const (
	// JDK 17's NMethodSweeper takes two sweeps to free code, of which the first must end after the code last ran. So
	// code that runs between sweeps survives the next one.
	sweepsBegun = "_ZN14NMethodSweeper11_traversalsE"
	sweepsEnded = "_ZN14NMethodSweeper28_total_nof_code_cache_sweepsE"
	// Later JDKs free it in the pause that ends a GC marking cycle, or afterwards. CodeCache::_gc_epoch starts at 2,
	// and counts both the start and the end of a cycle.
	markingEpoch = "_ZN9CodeCache9_gc_epochE"
	// A class loader's Metaspace is freed in chunks, each counted under the lock that an allocation needs.
	chunksFreed = "_ZN9metaspace13InternalStats32_num_chunks_returned_to_freelistE"
	// Redefining a class frees single methods, at some later time that nothing counts.
	redefinitions = "_ZN11JvmtiExport19_redefinition_countE"
	stubList      = "_ZN12StubCodeDesc5_listE"
)

// privateSymbols is shared by all JVMs, so that each libjvm.so on disk is read once.
var privateSymbols = &elfsym.Finder{Names: []string{sweepsBegun, sweepsEnded, markingEpoch, chunksFreed, redefinitions, stubList}}

// minPIDReuse is less than it takes a JVM to die and another to run Java code under its PID.
const minPIDReuse = 40 * time.Millisecond

// counters reads the JVM's variables that tell when code or Methods may have been freed.
type counters struct {
	memory       *remote.Memory
	identity     remote.Identity
	identifiedAt code.Time

	code, classes                  freeCounter
	redefinitionsAt, sweepsEndedAt uint64
	raw                            [4][8]byte // slots to read into
}

// locate chooses the counters that this JDK has.
func (c *counters) locate(private elfsym.Symbols) {
	c.code, c.sweepsEndedAt = freeCounter{address: private[sweepsBegun]}, private[sweepsEnded]
	if epoch, ok := private[markingEpoch]; ok {
		c.code = freeCounter{address: epoch, shift: 1, initial: 1}
	}
	if c.redefinitionsAt = private[redefinitions]; c.redefinitionsAt != 0 {
		c.classes = freeCounter{address: private[chunksFreed]}
	}
}

// span returns the span that reads a counter into slot i. It is empty for a counter that was not found.
func (c *counters) span(i int, address uint64) remote.Span {
	if address == 0 {
		return remote.Span{}
	}
	return remote.Span{Address: address, Into: c.raw[i][:]}
}

func (c *counters) value(i int) uint64 { return binary.LittleEndian.Uint64(c.raw[i][:]) }

// observeAll reads all the counters, and checks that the PID still means the same process. Each span costs the kernel a
// walk of the page tables, so those that can tell nothing new are left out.
func (c *counters) observeAll() error {
	began := code.Now()
	var sweepsEnded remote.Span
	if c.code.idleAt == 0 {
		sweepsEnded = c.span(3, c.sweepsEndedAt)
	}
	spans := []remote.Span{sweepsEnded, c.span(0, c.code.address), c.span(1, c.classes.address), c.span(2, c.redefinitionsAt)}
	var err error
	if began-c.identifiedAt >= code.Time(minPIDReuse) {
		c.identifiedAt = began
		err = c.memory.ReadVerified(&c.identity, spans...)
	} else {
		err = c.memory.Read(spans...)
	}
	if err != nil {
		// These addresses are mapped for as long as the JVM lives.
		c.memory.Abandon()
		return remote.ErrGone
	}
	when := interval{began, code.Now()}
	if c.value(2) != 0 { // a class has been redefined, so Methods may be freed uncounted
		c.classes.address = 0
	}
	c.code.observe(c.value(0), when)
	c.classes.observe(c.value(1), when)
	if sweepsEnded.Into != nil && c.value(3) == c.value(0) {
		c.code.sawIdle(when.ended)
	}
	return nil
}

// observe reads some spans and then a counter, in one system call.
func (c *counters) observe(counter *freeCounter, spans ...remote.Span) (interval, error) {
	began := code.Now()
	if err := c.memory.Read(append(spans, c.span(0, counter.address))...); err != nil {
		return interval{}, err
	}
	when := interval{began, code.Now()}
	counter.observe(c.value(0), when)
	return when, nil
}
