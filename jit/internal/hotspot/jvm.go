package hotspot

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	// idleRefresh bounds the age of the counters' last reading when an idle JVM wakes. Code first seen in its first
	// batch has no name if a counter changed in that time.
	idleRefresh = time.Second
	// hurriedRefresh does so while samples are losing their names. At a low rate, batches alone come too seldom.
	hurriedRefresh = 4 * time.Millisecond
)

// jvm is an open JVM and its caches.
type jvm struct {
	vm     *vm.VM
	shared *journal.Journal
	misses missBudget
	maps   code.Mappings

	counters *counters
	methods  *methodCache
	blobs    *blobCache
	sites    *siteCache
	returns  liveReturns
	threads  threadNames
	virtual  virtualThreads
	dropped  droppedNames

	unknown struct{ replaced, exited, unreadable, noFramePointers *code.Name } // by cause
}

func openJVM(target code.Target, memory *remote.Memory, text uint64, shared *journal.Journal) (*jvm, error) {
	// The identity is read first. If the library is then still where the samples saw it, the identity is of their
	// process.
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
	// Names can be proved only from the counters' first reading on, so that comes before the slower read of vmStructs.
	private, privateErr := privateSymbols.Find(library)
	if errors.Is(privateErr, syscall.EMFILE) || errors.Is(privateErr, syscall.ENFILE) {
		return nil, privateErr // a later try will have them
	}
	j := &jvm{shared: shared, counters: &counters{memory: memory, identity: identity}}
	j.misses.opened = code.Now()
	if err := j.counters.usePrivate(private); err != nil {
		return nil, err
	}
	if err := j.counters.observeAll(); err != nil {
		return nil, err
	}
	if j.vm, err = vm.Open(memory, exported); err != nil {
		return nil, err
	}
	publicErr := j.counters.usePublic(j.vm)
	if errors.Is(publicErr, vm.ErrStarting) || memory.Gone() {
		return nil, cmp.Or(publicErr, remote.ErrGone)
	}
	j.methods = newMethodCache(j.vm, j.counters, &j.dropped)
	j.blobs = &blobCache{vm: j.vm, counters: j.counters, methods: j.methods, shared: shared, dropped: &j.dropped, header: make([]byte, j.vm.HeaderSize())}
	j.sites = newSiteCache(j.vm, j.blobs, private[stubList])
	j.returns.counter = &j.counters.code.freeCounter
	j.threads = threadNames{vm: j.vm, shared: shared, pid: memory.PID()}
	j.virtual = virtualThreads{jvm: j, target: target}

	shared.SetStatus("hotspot "+j.vm.Version.String(), "hotspot")
	if version := j.vm.Version; version.Major > vm.NewestTested {
		shared.AddProblem(fmt.Sprintf("HotSpot %d is newer than any tested, which is up to %d; it passed proffs's checks", version.Major, vm.NewestTested))
	} else if !version.Tested() {
		shared.AddProblem(fmt.Sprintf("HotSpot %d is not among those tested; it passed proffs's checks", version.Major))
	}
	replaced := "the JVM may have freed and reused this code or class between the sample and its lookup; " +
		"this is rare unless classes are unloaded often or proffs is short of CPU"
	if publicErr != nil {
		privateErr = cmp.Or(privateErr, errors.New("libjvm.so lacks the symbols of its freeing counters"))
		replaced = fmt.Sprintf("%v, and %v, so code is named only from the second time that it is seen", privateErr, publicErr)
		if errors.Is(publicErr, vm.ErrNoPerfData) {
			replaced += "; -XX:+PerfDisableSharedMem in its place also writes no file"
		}
		shared.AddProblem(replaced)
	}
	j.unknown.replaced = code.Marked(code.Unknown, replaced)
	j.unknown.exited = code.Marked(code.Unknown, "the JVM exited before the code of its last samples could be checked")
	j.unknown.unreadable = code.Marked(code.Unknown, "the JVM's record of this code was gone or made no sense when it was read; "+
		"see jit/PID/status if this is common")
	j.unknown.noFramePointers = code.Marked(code.Unknown, "this JVM keeps no frame pointers; use stacks=auto")
	return j, nil
}

func abiOf(v *vm.VM) frames.ABI { return frames.ABI{Arch: code.Host, JDK: v.Version.Major} }

func (j *jvm) refresh(maps code.Mappings) (again time.Duration, hurried bool) {
	j.maps, j.threads.listed = maps, false
	if j.counters.observeAll() != nil {
		return 0, false
	}
	j.misses.beginBatch(j.counters.code.until)
	j.publishPace(j.counters.code.until)
	j.blobs.scanFreed()
	j.publishBytes()
	if j.misses.mustHurry(j.counters.code.until) {
		return hurriedRefresh, true
	}
	return idleRefresh, false
}

func (j *jvm) publishPace(now code.Time) {
	j.shared.MayDefer.Store(j.misses.mayDefer(now))
	j.shared.IsSettled.Store(j.misses.isSettled(now))
}

// unnamed returns the [unknown] that explains a failed lookup for the sample of the given time.
func (j *jvm) unnamed(err error, sample code.Time) *code.Name {
	switch {
	case errors.Is(err, remote.ErrGone):
		j.shared.AddProblem(j.unknown.exited.Hint)
		return j.unknown.exited
	case errors.Is(err, errUnproved), errors.Is(err, vm.ErrNoBlob):
		j.misses.miss(sample)
		j.publishPace(sample)
		return j.unknown.replaced
	}
	j.shared.AddProblem("some of the JVM's records were gone or made no sense when they were read")
	return j.unknown.unreadable
}
