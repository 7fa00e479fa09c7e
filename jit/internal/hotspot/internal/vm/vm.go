// Package vm decodes the structures of a running HotSpot JVM: code blobs, debug information, methods and the
// interpreter. Offsets and widths come from the JVM's own tables.
//
// It caches nothing, and does not check that a result is current: the JVM may free a structure while it is being read,
// so the caller must still prove that a result held at the time of its sample. Every size and loop is bounded.
package vm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// ErrStarting means that the JVM has yet to set up its code cache.
var ErrStarting = errors.New("the JVM is still starting")

// VersionError is a JVM whose private formats are not known.
type VersionError struct{ Version string }

func (e *VersionError) Error() string {
	return fmt.Sprintf("HotSpot %s is not supported, only 17, 21 and 25", e.Version)
}

// VM is one JVM, for one goroutine at a time.
type VM struct {
	Version string // such as 21.0.4
	major   int
	// CallStubReturn is where the outermost Java frame returns to.
	CallStubReturn uint64
	// EveryPCDescribed is -XX:+DebugNonSafepoints: PcDescs cover all instructions, and not only calls and polls.
	EveryPCDescribed bool

	memory      *remote.Memory
	heaps       []heap
	shared      struct{ start, end uint64 } // the class data sharing archive
	blobs       blobLayout
	debug       debugLayout
	methods     methodLayout
	interpreter interpreterLayout
	nmethodName [2]uint64 // the addresses of the strings "nmethod" and "native nmethod", once seen
	scratch     []byte
}

// Open reads the tables of a JVM.
func Open(memory *remote.Memory, exported elfsym.Symbols) (*VM, error) {
	// Static constructors fill in vmStructs, so only a read that begins after the JVM is seen running is complete.
	// Hence two.
	early, err := readTables(memory, exported)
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
	version := func(part string) int {
		return int(int32(p.Word(t.static("Abstract_VM_Version::_vm_" + part + "_version"))))
	}
	v.major = version("major")
	v.Version = fmt.Sprintf("%d.%d.%d", v.major, version("minor"), optionalInt(t, p, "Abstract_VM_Version::_vm_security_version"))
	if err := cmp.Or(t.err, p.Err()); err != nil {
		return nil, err
	}
	if v.major != 17 && v.major != 21 && v.major != 25 {
		return nil, &VersionError{v.Version}
	}
	v.blobs, v.debug = newBlobLayout(t, v.major), newDebugLayout(t)
	v.methods, v.interpreter = newMethodLayout(t, v.major), newInterpreterLayout(t)
	v.heaps = readHeaps(t, p)
	v.EveryPCDescribed = readFlag(t, p, "DebugNonSafepoints")
	// The archive is mapped after the call stub is made, so these may still be zero, which only means more checking.
	start, end := p.Word(t.static("MetaspaceObj::_shared_metaspace_base")), p.Word(t.static("MetaspaceObj::_shared_metaspace_top"))
	if start != 0 {
		v.shared.start, v.shared.end = start, end
	}
	if err := cmp.Or(t.err, p.Err()); err != nil {
		return nil, err
	}
	return v, nil
}

// optionalInt reads a static that old JVMs lack, as 0 for those.
func optionalInt(t *tables, p *remote.PageCache, name string) int32 {
	if t.fields[name].address == 0 {
		return 0
	}
	return int32(p.Word(t.static(name)))
}

// readFlag reads a boolean -XX flag.
func readFlag(t *tables, p *remote.PageCache, name string) bool {
	const maxFlags = 4096
	flags, count := p.Word(t.static("JVMFlag::flags")), p.Word(t.static("JVMFlag::numFlags"))
	nameAt, valueAt := uint64(t.offset("JVMFlag::_name")), uint64(t.offset("JVMFlag::_addr"))
	size := uint64(t.size("JVMFlag"))
	for i := range min(count, maxFlags) {
		if flag := flags + i*size; p.Text(p.Word(flag+nameAt)) == name {
			return byte(p.Word(p.Word(flag+valueAt))) != 0
		}
	}
	return false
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
