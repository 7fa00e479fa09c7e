package hotspot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Variables of the JVM that its tables leave out.
const (
	// JDK 17 takes two sweeps to free code, of which the first must end after the code last ran. So code that runs between
	// sweeps outlasts the next one.
	sweepsBegun = "_ZN14NMethodSweeper11_traversalsE"
	sweepsEnded = "_ZN14NMethodSweeper28_total_nof_code_cache_sweepsE"
	// Later JDKs free it in the pause that ends a marking cycle, or afterwards. They count both ends of a cycle, from 2.
	markingEpoch = "_ZN9CodeCache9_gc_epochE"
	// A class loader's metadata is freed in chunks, each counted under the lock that an allocation needs.
	chunksFreed = "_ZN9metaspace13InternalStats32_num_chunks_returned_to_freelistE"
	// Redefining a class frees single methods, at some later time that nothing counts.
	redefinitions = "_ZN11JvmtiExport19_redefinition_countE"
	stubList      = "_ZN12StubCodeDesc5_listE"
)

// privateSymbols is shared by all JVMs. It only remembers what files hold, so it couples nothing.
var privateSymbols = &elfsym.Finder{Names: []string{sweepsBegun, sweepsEnded, markingEpoch, chunksFreed, redefinitions, stubList}}

const (
	// idleRefresh bounds the age of the guards' last reading when an idle JVM wakes. Code first seen in its first batch
	// has no name if a guard moved in that time.
	idleRefresh = time.Second
	// quickestSuccessor is less than it takes a JVM to die and another to run Java code under its PID.
	quickestSuccessor = 40 * time.Millisecond
	// cacheBudget is in bytes. javac fills about half of it.
	cacheBudget = 16 << 20
)

// jvm is an open JVM and what is known of it.
type jvm struct {
	vm           *vm.VM
	memory       *remote.Memory
	identity     remote.Identity
	identifiedAt code.Time
	temper       temper
	journal      *journal
	maps         []code.Mapping

	codeGuard, classGuard          guard
	redefinitionsAt, sweepsEndedAt uint64

	blobs   blobIndex
	sites   map[siteKey]*site
	methods map[uint64]*method
	cached  int // bytes in those three

	interpreter *vm.Interpreter
	stubs       stubNames
	nextSurvey  code.Time
	surveyedEra uint64

	fixed struct{ replaced, exited, unreadable, unchained, frameless, trampoline *code.Name }
	raw   struct {
		counters [4][8]byte
		header   []byte
	}
}

func openJVM(memory *remote.Memory, text uint64, journal *journal) (*jvm, error) {
	// Finding the library where the samples saw it, after this, shows that this is their process.
	identity, err := memory.Identity()
	if err != nil {
		return nil, err
	}
	library, err := elfsym.Find(memory, libraryName, text)
	if err != nil {
		return nil, err
	}
	exported, err := library.Exported("gHotSpotVM")
	if err != nil {
		return nil, err
	}
	// Samples can be proved only from the guards' first reading on, so that comes before the slower tables.
	private, privateErr := privateSymbols.Find(library)
	if errors.Is(privateErr, syscall.EMFILE) || errors.Is(privateErr, syscall.ENFILE) {
		return nil, privateErr // a later try will have them
	}
	j := &jvm{memory: memory, identity: identity, journal: journal, sites: map[siteKey]*site{}, methods: map[uint64]*method{}}
	j.temper.opened = code.Now()
	j.watch(private)
	if err := j.observeAll(); err != nil {
		return nil, err
	}
	if j.vm, err = vm.Open(memory, exported); err != nil {
		return nil, err
	}
	j.raw.header = make([]byte, j.vm.HeaderSize())

	journal.describe("hotspot "+j.vm.Version, "hotspot")
	replaced := "the JVM may have freed and reused this code or class between the sample and its lookup; " +
		"this is rare unless classes are unloaded often or proffs is short of CPU"
	if privateErr == nil && (j.codeGuard.address == 0 || j.redefinitionsAt == 0 || private[chunksFreed] == 0) {
		privateErr = errors.New("libjvm.so lacks the symbols of its freeing counters")
	}
	if privateErr != nil {
		replaced = fmt.Sprintf("%v, so code is named only from the second time that it is seen; "+
			"use a JDK whose libjvm.so keeps its .symtab", privateErr)
		journal.complain(replaced)
	}
	j.fixed.replaced = code.Marked(code.Unknown, replaced)
	j.fixed.exited = code.Marked(code.Unknown, "the JVM exited before the code of its last samples could be checked")
	j.fixed.unreadable = code.Marked(code.Unknown, "the JVM's record of this code was gone or made no sense when it was read; "+
		"see jit/PID/status if this is common")
	j.fixed.unchained = code.Marked(code.Unknown, "this JVM keeps no frame pointers; use stacks=auto")
	j.fixed.trampoline = &code.Name{Frames: []code.Frame{{Method: "call_to_interpreter"}}}
	j.fixed.frameless = &code.Name{Frames: []code.Frame{{Method: interpreterName}}, Tier: code.Interpreted}
	return j, nil
}

func (j *jvm) watch(private elfsym.Symbols) {
	j.codeGuard, j.sweepsEndedAt = guard{address: private[sweepsBegun]}, private[sweepsEnded]
	if epoch, ok := private[markingEpoch]; ok {
		j.codeGuard = guard{address: epoch, shift: 1, virgin: 1}
	}
	if j.redefinitionsAt = private[redefinitions]; j.redefinitionsAt != 0 {
		j.classGuard = guard{address: private[chunksFreed]}
	}
	j.stubs.list = private[stubList]
}

// counter returns the span that reads a counter into slot i, which is empty for an unknown one.
func (j *jvm) counter(i int, address uint64) remote.Span {
	if address == 0 {
		return remote.Span{}
	}
	return remote.Span{Address: address, Into: j.raw.counters[i][:]}
}

func (j *jvm) counted(i int) uint64 { return binary.LittleEndian.Uint64(j.raw.counters[i][:]) }

// observeAll reads both guards, and checks that the PID still means the same process. Each span costs the kernel a walk
// of the page tables, so those that can tell nothing new are left out.
func (j *jvm) observeAll() error {
	began := code.Now()
	var sweepsEnded remote.Span
	if j.codeGuard.restedAt == 0 {
		sweepsEnded = j.counter(3, j.sweepsEndedAt)
	}
	spans := []remote.Span{sweepsEnded, j.counter(0, j.codeGuard.address), j.counter(1, j.classGuard.address), j.counter(2, j.redefinitionsAt)}
	var err error
	if began-j.identifiedAt >= code.Time(quickestSuccessor) {
		j.identifiedAt = began
		err = j.memory.ReadVerified(&j.identity, spans...)
	} else {
		err = j.memory.Read(spans...)
	}
	if err != nil {
		// These addresses are mapped for as long as the JVM lives.
		j.memory.Abandon()
		return remote.ErrGone
	}
	when := interval{began, code.Now()}
	if j.counted(2) != 0 {
		j.classGuard.address = 0
	}
	j.codeGuard.observe(j.counted(0), when)
	j.classGuard.observe(j.counted(1), when)
	if sweepsEnded.Into != nil && j.counted(3) == j.counted(0) {
		j.codeGuard.rested(when.ended)
	}
	return nil
}

// observe reads some spans and then a guard, in one call.
func (j *jvm) observe(g *guard, spans ...remote.Span) (interval, error) {
	began := code.Now()
	if err := j.memory.Read(append(spans, j.counter(0, g.address))...); err != nil {
		return interval{}, err
	}
	when := interval{began, code.Now()}
	g.observe(j.counted(0), when)
	return when, nil
}

func (j *jvm) refresh(maps []code.Mapping) (again time.Duration) {
	j.maps = maps
	if j.observeAll() != nil {
		return 0
	}
	j.journal.calm.Store(j.temper.calm(j.codeGuard.until))
	j.survey()
	j.trim()
	held := j.cached + j.vm.Bytes()
	if j.interpreter != nil {
		held += len(j.interpreter.Code)
	}
	j.journal.cached.Store(int64(held))
	return idleRefresh
}

// trim keeps the caches within their budget. Sites are most of it and cost one read each to get back, so they go first.
func (j *jvm) trim() {
	if j.cached <= cacheBudget {
		return
	}
	j.sites = map[siteKey]*site{}
	j.cached = blobBytes * len(j.blobs)
	for _, m := range j.methods {
		j.cached += m.bytes()
	}
	if j.cached > cacheBudget/2 {
		for _, b := range j.blobs {
			j.journal.forget(b.Code.Start)
		}
		j.blobs, j.methods, j.cached = nil, map[uint64]*method{}, 0
	}
}

// unnamed is the name for a failed lookup for the sample of the given time.
func (j *jvm) unnamed(err error, sample code.Time) *code.Name {
	switch {
	case errors.Is(err, remote.ErrGone):
		j.journal.complain(j.fixed.exited.Hint)
		return j.fixed.exited
	case errors.Is(err, errUnproved), errors.Is(err, vm.ErrNoBlob):
		j.temper.cameLate(sample)
		j.journal.calm.Store(j.temper.calm(sample))
		return j.fixed.replaced
	}
	j.journal.complain("some of the JVM's records were gone or made no sense when they were read")
	return j.fixed.unreadable
}
