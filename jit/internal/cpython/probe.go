package cpython

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

const loopName = "_PyEval_EvalFrameDefault"

var exporter = capture.Exporter{Detect: Runtime{}.Detect, Symbol: loopName, Command: "python", Product: "CPython 3.9 or later"}

func probe(memory *remote.Memory, maps []code.Mapping) (capture.Found, error) {
	file, exports, err := exporter.Find(memory, maps)
	if err != nil {
		return capture.Found{}, err
	}
	return probeExports(memory, exports, capture.ProgramOf(memory, maps, file))
}

func probeExports(memory *remote.Memory, exports, program *elfsym.Exports) (capture.Found, error) {
	variable := func(name string) (address uint64) {
		if program != nil {
			address = program.Lookup(name).Address
		}
		return cmp.Or(address, exports.Lookup(name).Address)
	}
	version, found, err := versionOf(memory, exports)
	if err != nil {
		return capture.Found{}, err
	}
	minor := minorOf(version)
	if version>>24 != 3 || minor < oldestMinor || minor > newestMinor {
		return capture.Found{}, &capture.UnsupportedError{Found: found, Reason: fmt.Sprintf(
			"proffs reads the functions of CPython 3.%d to 3.%d, and this is %s", oldestMinor, newestMinor, found.Version)}
	}
	pyRuntime, loop := variable("_PyRuntime"), exports.Lookup(loopName)
	c := config{interpreter: interpreter{Minor: minor, Loop: loop.Address}, CodeType: variable("PyCode_Type")}
	if pyRuntime == 0 || c.CodeType == 0 {
		return capture.Found{}, cmp.Or(exports.Err(), errors.New("this python does not export _PyRuntime and PyCode_Type; it may be a patched build"))
	}
	if c.layout, c.Interpreters = fixedLayout(minor); minor >= 13 {
		c.layout, c.Interpreters, err = publishedLayout(memory, pyRuntime, version)
	} else if minor <= 10 && code.Host == code.AMD64 { // only there do compilers split functions unasked
		c.ColdLow, c.ColdEntry, err = findColdPart(memory, loop)
	}
	if err != nil {
		return capture.Found{}, err
	}
	c.Interpreters += pyRuntime
	found.Config, err = binary.Append(nil, binary.LittleEndian, c)
	return found, err
}

// versionOf returns a version as PY_VERSION_HEX has it. Before 3.11 it is told by the functions that each one added.
func versionOf(memory *remote.Memory, exports *elfsym.Exports) (version uint64, found capture.Found, err error) {
	switch published := exports.Lookup("Py_Version").Address; {
	case published != 0:
		version, err = memory.Word(published)
		found.Version = fmt.Sprintf("%d.%d.%d", version>>24, minorOf(version), version>>8&0xff)
	case exports.Lookup("PyIter_Send").Address != 0:
		version, found.Version = 3<<24|10<<16, "3.10"
	case exports.Lookup("PyCMethod_New").Address != 0:
		version, found.Version = 3<<24|9<<16, "3.9"
	default:
		return 0, capture.Found{Version: "3.8 or older"}, exports.Err()
	}
	found.Runtime = fmt.Sprintf("python %d.%d", version>>24, minorOf(version))
	return version, found, cmp.Or(err, exports.Err())
}

// findColdPart is for the versions whose frames are matched with the loop's by counting those, which takes knowing all
// of them, in a stripped file too. A conditional jump out of the loop can only lead to its cold part. A plain one may
// also be a tail call.
func findColdPart(memory *remote.Memory, loop elfsym.Symbol) (low, entry uint64, err error) {
	const maxLoopBytes, maxColdBytes = 1 << 20, 16 << 10
	text := make([]byte, min(loop.Size, maxLoopBytes))
	if err := memory.Read(remote.Span{Address: loop.Address, Into: text}); err != nil {
		return 0, 0, err
	}
	var conditional, plain []uint64
	for at := 0; at < len(text); {
		inst, _ := x86asm.Decode(text[at:], 64) // it lacks a few, such as endbr64, and soon finds its step again
		at += max(inst.Len, 1)
		distance, direct := inst.Args[0].(x86asm.Rel)
		switch target := loop.Address + uint64(at+int(distance)); {
		case !direct || inst.Op == x86asm.CALL || target-loop.Address < loop.Size:
		case inst.Op == x86asm.JMP:
			plain = append(plain, target)
		default:
			conditional = append(conditional, target)
		}
	}
	if len(conditional) == 0 {
		return 0, 0, nil
	}
	slices.Sort(conditional)
	entry = conditional[len(conditional)/2]
	low = entry
	for _, target := range slices.Concat(conditional, plain) {
		if entry-target < maxColdBytes {
			low = min(low, target)
		}
	}
	return low, entry, nil
}
