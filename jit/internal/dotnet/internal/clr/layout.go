// Package clr decodes the structures of a running CoreCLR: where code is, whose it is, and how its frames are laid out.
//
// It follows the runtime's data contracts ExecutionManager and RuntimeTypeSystem. It caches nothing, and every loop is bounded.
package clr

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/proffs/proffs/jit/internal/dotnet/internal/ilmap"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// ErrStarting means that the runtime has yet to fill in its tables.
var ErrStarting = errors.New("the runtime is still starting")

// UnsupportedError is a runtime whose structures are not known.
type UnsupportedError struct{ Reason string }

func (e *UnsupportedError) Error() string { return e.Reason }

// layout is the offsets of fields, and the sizes of types.
type layout struct {
	fragmentNext, fragmentBegin, fragmentEnd, fragmentSection    uint64
	sectionBegin, sectionFlags, sectionModule, sectionHeap       uint64
	heapBase, heapMap                                            uint64
	headerMethod, headerFunctionCount, headerFunctions           uint64
	moduleBase, moduleReadyToRun                                 uint64
	composite, functions, functionCount, entryPoints, mapBuckets uint64
	methodToken, methodChunkIndex, methodFlags, dynamicName      uint64
	chunkSize, chunkTable, chunkTokens                           uint64
	tableModule, tableClass                                      uint64
	tableAuxiliary, auxiliaryModule, moduleLoader, loaderNumber  uint64
	coldMap, coldCount, imageHeader                              uint64
	maps                                                         ilmap.Format // of the JIT
	tokenBits                                                    uint64
}

// Runtime is one CoreCLR, for one goroutine at a time.
type Runtime struct {
	// Major is 8 or 9 for those versions, and 0 for one that describes itself in full.
	Major int

	memory   *remote.Memory
	rangeMap uint64
	layout
}

// dotnet9 is the layout of .NET 9, whose descriptor has only part of it.
var dotnet9 = layout{
	fragmentNext: 0, fragmentBegin: 8, fragmentEnd: 16, fragmentSection: 24,
	sectionBegin: 0, sectionFlags: 16, sectionModule: 32, sectionHeap: 40, heapBase: 32, heapMap: 40,
	headerMethod: 24, headerFunctionCount: 32, headerFunctions: 36, moduleBase: 288, moduleReadyToRun: 984,
	composite: 40, functions: 80, functionCount: 88, entryPoints: 432, mapBuckets: 16,
	methodToken: 0, methodChunkIndex: 2, methodFlags: 6, dynamicName: 32,
	chunkSize: 24, chunkTable: 0, chunkTokens: 18, tableModule: 24, tableClass: 40, tokenBits: 12,
	tableAuxiliary: 32, auxiliaryModule: 8, moduleLoader: 248, loaderNumber: 2456,
	coldMap: 96, coldCount: 104, imageHeader: 16, maps: ilmap.Nibbles,
}

// Open finds out the layout of a runtime from the exports of its library.
func Open(memory *remote.Memory, exports *elfsym.Exports) (*Runtime, error) {
	const dacTableBytesOf8 = 0x4e0
	r := &Runtime{memory: memory, layout: dotnet9}
	described, dac := exports.Lookup("DotNetRuntimeContractDescriptor"), exports.Lookup("g_dacTable")
	if err := exports.Err(); err != nil {
		return nil, err
	}
	rangeMapAt := dac.Address // the first of the variables that the debugger's table points to
	switch {
	case described.Address != 0:
		d, pointers, err := readDescriptor(memory, described.Address)
		if err != nil {
			return nil, err
		}
		if _, whole := d.Contracts["ExecutionManager"]; whole {
			var index uint64
			if r.layout, index, err = d.layout(); err != nil {
				return nil, err
			}
			rangeMapAt = pointers + 8*index
		} else if r.Major = 9; d.field("Module", "Base") != r.moduleBase {
			return nil, &UnsupportedError{"this build of .NET 9 is not laid out as its releases are"}
		}
	case dac.Size == dacTableBytesOf8:
		r.Major, r.moduleReadyToRun, r.dynamicName, r.loaderNumber = 8, 1152, 24, 2136
	default:
		return nil, &UnsupportedError{"this runtime is older than .NET 8, or is not laid out as its releases are"}
	}
	var err error
	if r.rangeMap, err = memory.Word(rangeMapAt); err != nil || r.rangeMap == 0 {
		return nil, cmp.Or(err, ErrStarting)
	}
	return r, nil
}

// descriptor is the JSON in which a runtime describes itself. A lookup of something that is missing sets err.
type descriptor struct {
	Contracts map[string]json.RawMessage
	Types     map[string]map[string]json.RawMessage
	Globals   map[string]json.RawMessage
	err       error
}

// readDescriptor also returns the address of the table of pointers, in which the JSON gives variables by their index.
func readDescriptor(memory *remote.Memory, address uint64) (*descriptor, uint64, error) {
	const magic, maxBytes = "DNCCDAC\x00", 1 << 20
	var header [40]byte
	if err := memory.Read(remote.Span{Address: address, Into: header[:]}); err != nil {
		return nil, 0, err
	}
	text := make([]byte, min(binary.LittleEndian.Uint32(header[12:]), maxBytes))
	if err := memory.Read(remote.Span{Address: binary.LittleEndian.Uint64(header[16:]), Into: text}); err != nil {
		return nil, 0, ErrStarting // the library has not been relocated yet
	}
	d := new(descriptor)
	if err := json.Unmarshal(text, d); err != nil || string(header[:8]) != magic {
		return nil, 0, &UnsupportedError{"the runtime's description of itself cannot be read"}
	}
	return d, binary.LittleEndian.Uint64(header[32:]), nil
}

// number decodes a value, which may be the first element of one or two arrays, and may be a string.
func (d *descriptor) number(raw json.RawMessage, name string) uint64 {
	var list []json.RawMessage
	for range 2 {
		if json.Unmarshal(raw, &list) == nil && len(list) > 0 {
			raw, list = list[0], nil
		}
	}
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // a plain number stays as it is
	var n uint64
	if _, err := fmt.Sscan(text, &n); err != nil || n >= 1<<16 {
		d.err = cmp.Or[error](d.err, &UnsupportedError{"the runtime's description of itself has no " + name})
	}
	return n
}

func (d *descriptor) field(typeName, name string) uint64 {
	return d.number(d.Types[typeName][name], typeName+"."+name)
}

func (d *descriptor) layout() (l layout, rangeMapIndex uint64, err error) {
	// A contract's version changes when the meaning of its structures does.
	for contract, newest := range map[string]uint64{"ExecutionManager": 2, "RuntimeTypeSystem": 1} {
		if version := d.number(d.Contracts[contract], contract); d.err != nil || version > newest {
			return l, 0, &UnsupportedError{fmt.Sprintf("this runtime has version %s of the contract %s, and proffs knows up to %d",
				d.Contracts[contract], contract, newest)}
		}
	}
	const fragment, section, header, info, size = "RangeSectionFragment", "RangeSection", "RealCodeHeader", "ReadyToRunInfo", "!"
	const loader = "LoaderAllocator"
	f := d.field
	global := func(name string) uint64 { return d.number(d.Globals[name], name) }
	l = layout{
		fragmentNext: f(fragment, "Next"), fragmentBegin: f(fragment, "RangeBegin"), fragmentEnd: f(fragment, "RangeEndOpen"),
		fragmentSection: f(fragment, "RangeSection"),
		sectionBegin:    f(section, "RangeBegin"), sectionFlags: f(section, "Flags"), sectionModule: f(section, "R2RModule"),
		sectionHeap: f(section, "HeapList"), heapBase: f("CodeHeapListNode", "MapBase"), heapMap: f("CodeHeapListNode", "HeaderMap"),
		headerMethod: f(header, "MethodDesc"), headerFunctionCount: f(header, "NumUnwindInfos"), headerFunctions: f(header, "UnwindInfos"),
		moduleBase: f("Module", "Base"), moduleReadyToRun: f("Module", "ReadyToRunInfo"),
		composite: f(info, "CompositeInfo"), functions: f(info, "RuntimeFunctions"), functionCount: f(info, "NumRuntimeFunctions"),
		entryPoints: f(info, "EntryPointToMethodDescMap"), mapBuckets: f("HashMap", "Buckets"),
		methodToken: f("MethodDesc", "Flags3AndTokenRemainder"), methodChunkIndex: f("MethodDesc", "ChunkIndex"),
		methodFlags: f("MethodDesc", "Flags"), dynamicName: f("DynamicMethodDesc", "MethodName"),
		chunkSize: f("MethodDescChunk", size), chunkTable: f("MethodDescChunk", "MethodTable"),
		chunkTokens: f("MethodDescChunk", "FlagsAndTokenRange"),
		tableModule: f("MethodTable", "Module"), tableClass: f("MethodTable", "EEClassOrCanonMT"),
		tokenBits: global("MethodDescTokenRemainderBitCount"), imageHeader: f(info, "ReadyToRunHeader"),
		coldMap: f(info, "HotColdMap"), coldCount: f(info, "NumHotColdMap"),
		tableAuxiliary: f("MethodTable", "AuxiliaryData"), auxiliaryModule: f("MethodTableAuxiliaryData", "LoaderModule"),
		moduleLoader: f("Module", "LoaderAllocator"),
	}
	if _, listed := d.Types[loader]["CreationNumber"]; listed {
		l.loaderNumber = f(loader, "CreationNumber")
	} else {
		l.loaderNumber = f(loader, "ReferenceCount") + 16 // where .NET 10 has it
	}
	// .NET 10.0.0 does not list this contract. Its next version has another format, and then there are names but no lines.
	if version, listed := d.Contracts["DebugInfo"]; !listed || string(version) == "1" {
		l.maps = ilmap.Packed
	}
	rangeMapIndex = global("ExecutionManagerCodeRangeMapAddress")
	return l, rangeMapIndex, d.err
}

// reader follows the runtime's pointers.
type reader struct {
	*Runtime
	remote.Reader
}

func (rt *Runtime) reader() reader { return reader{rt, remote.Reader{Memory: rt.memory}} }
