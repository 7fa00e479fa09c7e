package hotspot

import (
	"cmp"
	"encoding/binary"
	"errors"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Variables of the JVM that vmStructs leaves out, by their names in .symtab.
const (
	sweepsBegun     = "_ZN14NMethodSweeper11_traversalsE"
	sweepsEnded     = "_ZN14NMethodSweeper28_total_nof_code_cache_sweepsE"
	sweeperCursor   = "_ZN14NMethodSweeper8_currentE"
	sweeperBusy     = "_ZN14NMethodSweeper14_sweep_startedE"
	markingEpoch    = "_ZN9CodeCache9_gc_epochE"
	safepointSteps  = "_ZN20SafepointSynchronize18_safepoint_counterE"
	classesLoaded   = "_ZN19ClassLoadingService21_classes_loaded_countE"
	classesUnloaded = "_ZN19ClassLoadingService23_classes_unloaded_countE"
	redefinitions   = "_ZN11JvmtiExport19_redefinition_countE"
	hasRedefined    = "_ZN11JvmtiExport22_has_redefined_a_classE"
	stubList        = "_ZN12StubCodeDesc5_listE"
)

// privateSymbols is shared by all JVMs, so that each libjvm.so on disk is read once.
var privateSymbols = &elfsym.Finder{Names: []string{
	sweepsBegun, sweepsEnded, sweeperCursor, sweeperBusy, markingEpoch, safepointSteps, classesLoaded, classesUnloaded,
	redefinitions, hasRedefined, stubList,
}}

// minPIDReuse is less than it takes a JVM to die and another to run Java code under its PID.
const minPIDReuse = 40 * time.Millisecond

const maxGuardVariables = 4

// guardedCounter is a freeCounter with the guard that feeds it.
type guardedCounter struct {
	freeCounter
	guard  guard
	raw    [maxGuardVariables][8]byte
	values [maxGuardVariables]uint64 // kept here so that a reading allocates nothing
}

// appendSpans appends the spans that read its variables.
func (c *guardedCounter) appendSpans(spans []remote.Span) []remote.Span {
	for i, v := range c.guard.variables {
		spans = append(spans, remote.Span{Address: v.Address, Into: c.raw[i][:v.Size]})
	}
	return spans
}

// update takes what the spans have read.
func (c *guardedCounter) update(when interval) {
	if c.guard.read == nil {
		c.observe(reading{count: c.count + 1}, when)
		return
	}
	for i := range c.values {
		c.values[i] = binary.LittleEndian.Uint64(c.raw[i][:])
	}
	c.observe(c.guard.read(c.values[:]), when)
}

// counters reads the JVM's variables that tell when code or Methods may have been freed.
type counters struct {
	memory       *remote.Memory
	identity     remote.Identity
	identifiedAt code.Time

	code, classes guardedCounter
	spans         []remote.Span // reused
}

// usePrivate chooses the guards that the library's .symtab allows.
func (c *counters) usePrivate(private elfsym.Symbols) error {
	variable := func(name string, size int) vm.Variable {
		if private[name] == 0 {
			return vm.Variable{}
		}
		return vm.Variable{Address: private[name], Size: size}
	}
	has := func(name string) bool { return private[name] != 0 }
	safepoints := variable(safepointSteps, 4)
	switch {
	case has(markingEpoch):
		c.code.guard = markingGuard(variable(markingEpoch, 8))
	case has(redefinitions) && has(sweepsBegun) && has(sweepsEnded): // JDK 14 counts redefinitions, and has the later sweeper
		c.code.guard = sweeperGuard(variable(sweepsEnded, 8), variable(sweepsBegun, 8))
	case has(sweepsBegun) && has(sweeperCursor) && has(safepointSteps):
		c.code.guard = oldSweeperGuard(variable(sweeperBusy, 4), variable(sweeperCursor, 8), variable(sweepsBegun, 8), safepoints)
	}

	redefined := cmp.Or(variable(redefinitions, 8), variable(hasRedefined, 1))
	if redefined.Address == 0 || !has(safepointSteps) || !has(classesLoaded) || !has(classesUnloaded) {
		return nil
	}
	loaded, err := vm.PerfCounterAt(c.memory, private[classesLoaded])
	unloaded, unloadedErr := vm.PerfCounterAt(c.memory, private[classesUnloaded])
	if err = cmp.Or(err, unloadedErr); err == nil {
		c.classes.guard = classGuard(classVariables{redefined, unloaded, loaded, safepoints, 2})
	} else if errors.Is(err, vm.ErrStarting) {
		return err
	}
	return nil
}

// usePublic fills in the guards that are missing from the counters that jstat shows.
func (c *counters) usePublic(v *vm.VM) error {
	if c.code.guard.read != nil && c.classes.guard.read != nil {
		return nil
	}
	public, err := v.PerfCounters()
	if err != nil {
		return err
	}
	variable := func(name string) vm.Variable {
		if _, ok := public[name]; !ok {
			err = errors.New("the JVM has no counter " + name)
		}
		return public[name]
	}
	safepoints, operationTime := variable("sun.rt.safepoints"), variable("sun.threads.vmOperationTime")
	loaded, unloaded := variable("java.cls.loadedClasses"), variable("java.cls.unloadedClasses")
	if err != nil {
		return err
	}
	if c.code.guard.read == nil {
		c.code = guardedCounter{guard: operationGuard(safepoints, operationTime)}
	}
	if c.classes.guard.read == nil {
		c.classes = guardedCounter{guard: classGuard(classVariables{v.CanRedefine, unloaded, loaded, safepoints, 1})}
	}
	return c.observeAll()
}

// observeAll reads all the counters, and checks that the PID still means the same process.
func (c *counters) observeAll() error {
	began := code.Now()
	c.spans = c.classes.appendSpans(c.code.appendSpans(c.spans[:0]))
	var err error
	if began-c.identifiedAt >= code.Time(minPIDReuse) {
		c.identifiedAt = began
		err = c.memory.ReadVerified(&c.identity, c.spans...)
	} else {
		err = c.memory.Read(c.spans...)
	}
	if err != nil {
		// These addresses are mapped for as long as the JVM lives.
		c.memory.Abandon()
		return remote.ErrGone
	}
	when := interval{began, code.Now()}
	c.code.update(when)
	c.classes.update(when)
	return nil
}

// observe reads some spans and then a counter, in one system call.
func (c *counters) observe(counter *guardedCounter, spans ...remote.Span) (interval, error) {
	began := code.Now()
	c.spans = counter.appendSpans(append(c.spans[:0], spans...))
	if err := c.memory.Read(c.spans...); err != nil {
		return interval{}, err
	}
	when := interval{began, code.Now()}
	counter.update(when)
	return when, nil
}
