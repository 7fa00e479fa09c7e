// Package vm decodes the structures of a running HotSpot JVM: code blobs, debug information, methods and the
// interpreter. Offsets and widths come from the JVM's own tables, and layouts are chosen by which fields those have.
//
// It caches nothing, and does not check that a result is current: the JVM may free a structure while it is being read,
// so the caller must still prove that a result held at the time of its sample. Every size and loop is bounded.
package vm

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// ErrStarting means that the JVM has yet to set up its code cache.
var ErrStarting = errors.New("the JVM is still starting")

// VM is one JVM, for one goroutine at a time.
type VM struct {
	Version Version
	// CallStubReturn is where the outermost Java frame returns to.
	CallStubReturn uint64
	// EveryPCDescribed is -XX:+DebugNonSafepoints: PcDescs cover all instructions, and not only calls and polls.
	EveryPCDescribed bool

	// CanRedefine is true once an agent may redefine classes.
	CanRedefine Variable

	memory      *remote.Memory
	heaps       []heap
	shared      struct{ start, end uint64 } // the class data sharing archive
	blobs       blobLayout
	debug       debugLayout
	methods     methodLayout
	interpreter interpreterLayout
	classes     classLayout
	objects     objectLayout
	threads     threadLayout
	heapErr     error     // why the last two are of no use, which costs only what needs Java objects
	perfData    uint64    // the address of PerfMemory::_prologue
	statics     Range     // spans the variables that the tables list
	nmethodName [2]uint64 // the addresses of the strings "nmethod" and "native nmethod", once seen
	scratch     []byte
}

// Variable is an unsigned integer in the JVM's memory.
type Variable struct {
	Address uint64
	Size    int
}

// Open reads the tables of a JVM.
func Open(memory *remote.Memory, exported elfsym.Symbols) (*VM, error) {
	// Static constructors fill in vmStructs, so only a read that begins after the JVM is seen running is complete.
	// Hence two.
	early, err := readFields(remote.NewPageCache(memory), exported)
	if err != nil {
		return nil, err
	}
	v := &VM{memory: memory}
	callStub := early.static("StubRoutines::_call_stub_return_address")
	if early.err != nil {
		return nil, ErrStarting
	}
	if v.CallStubReturn, err = memory.Word(callStub); err != nil {
		return nil, err
	}
	if v.CallStubReturn == 0 {
		return nil, ErrStarting
	}
	t, err := readTables(memory, exported)
	if err != nil {
		return nil, err
	}

	p := remote.NewPageCache(memory)
	v.Version = readVersion(t, p)
	if err := cmp.Or(t.err, p.Err()); err != nil {
		return nil, err
	}
	v.blobs, v.debug = newBlobLayout(t), newDebugLayout(t)
	v.methods, v.interpreter = newMethodLayout(t), newInterpreterLayout(t)
	v.heaps = readHeaps(t, p)
	v.classes = newClassLayout(t)
	flags := readFlags(t, p, "DebugNonSafepoints", "UseCompressedOops", "UseCompressedClassPointers", "UseCompactObjectHeaders",
		"UseZGC", "ZGenerational")
	v.EveryPCDescribed = flags["DebugNonSafepoints"]
	v.CanRedefine = Variable{t.static("JvmtiExport::_can_hotswap_or_post_breakpoint"), 1}
	v.perfData, v.statics = t.static("PerfMemory::_prologue"), t.staticRange()
	// The archive is mapped after the call stub is made, so these may still be zero, which only means more checking.
	if base := t.either("MetaspaceObj::_shared_metaspace_base", "MetaspaceObj::_aot_metaspace_base"); t.has(base) {
		start, end := p.Word(t.static(base)), p.Word(t.static(strings.TrimSuffix(base, "base")+"top"))
		if start != 0 {
			v.shared.start, v.shared.end = start, end
		}
	}
	if t.err != nil {
		return nil, &VersionError{v.Version, t.err}
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	if !v.Version.Tested() {
		if err := v.check(); err != nil {
			return nil, err
		}
	}
	v.objects, v.threads = newObjectLayout(t, flags), newThreadLayout(t)
	v.heapErr = t.err
	return v, nil
}

// Gone reports whether the JVM is known to have exited.
func (v *VM) Gone() bool { return v.memory.Gone() }

// readFlags reads those of some boolean -XX flags that the JVM has.
func readFlags(t *tables, p *remote.PageCache, names ...string) map[string]bool {
	const maxFlags = 4096
	class := strings.TrimSuffix(t.either("JVMFlag::flags", "Flag::flags"), "::flags")
	flags, count := p.Word(t.static(class+"::flags")), p.Word(t.static(class+"::numFlags"))
	nameAt, valueAt := uint64(t.offset(class+"::_name")), uint64(t.offset(class+"::_addr"))
	size := uint64(t.size(class))
	values := map[string]bool{}
	for i := range min(count, maxFlags) {
		flag := flags + i*size
		if name := p.Text(p.Word(flag + nameAt)); slices.Contains(names, name) {
			values[name] = byte(p.Word(p.Word(flag+valueAt))) != 0
		}
	}
	return values
}

// buffer returns memory that is good until the next call.
func (v *VM) buffer(size int) []byte {
	const keep = 256 << 10
	if size > keep {
		return make([]byte, size)
	}
	if size > len(v.scratch) {
		v.scratch = make([]byte, min(2*size, keep))
	}
	return v.scratch[:size]
}

// Bytes estimates the memory held.
func (v *VM) Bytes() int { return len(v.scratch) + 1024 }
