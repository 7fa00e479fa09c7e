package php

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

var exporter = capture.Exporter{Detect: Runtime{}.Detect, Symbol: loopName, Command: "php", Product: "PHP"}

func probe(memory *remote.Memory, maps []code.Mapping) (capture.Found, error) {
	file, exports, err := exporter.Find(memory, maps)
	if err != nil {
		return capture.Found{}, err
	}
	e := engine{memory: memory, exports: exports, program: capture.ProgramOf(memory, maps, file)}
	return e.probe()
}

// engine is the file that has PHP's engine.
type engine struct {
	memory  *remote.Memory
	exports *elfsym.Exports
	program *elfsym.Exports // which has loaded it, or nil. The linker may have moved some of its variables there.
}

func (e *engine) variable(name string) (address uint64) {
	if e.program != nil {
		address = e.program.Lookup(name).Address
	}
	return cmp.Or(address, e.exports.Lookup(name).Address)
}

func (e *engine) function(name string) span { return span(e.exports.Lookup(name)) }

func (e *engine) text(function span) ([]byte, error) {
	const maxBytes = 256 << 10
	text := make([]byte, min(function.Size, maxBytes))
	return text, cmp.Or(e.exports.Err(), e.memory.Read(remote.Span{Address: function.Address, Into: text}))
}

func (e *engine) probe() (capture.Found, error) {
	version, err := e.version()
	if err != nil {
		return capture.Found{}, err
	}
	found, minor, err := parseVersion(version)
	if err != nil {
		return capture.Found{}, err
	}
	c := config{executor: executor{
		Loop: e.function(loopName), RunsScript: e.function("zend_execute"),
		RunsFunction: e.function("zend_call_function"), RunsGenerator: e.function("zend_generator_resume"),
		FramelessHandlers: e.variable("zend_flf_handlers"), FramelessFunctions: e.variable("zend_flf_functions"),
	}}
	globals := e.variable("executor_globals")
	loop, loopErr := e.text(c.Loop)
	vmKind, err := e.text(e.function("zend_vm_kind"))
	switch err := cmp.Or(loopErr, err); {
	case err != nil:
		return capture.Found{}, err
	case globals == 0:
		return capture.Found{}, &capture.UnsupportedError{Found: found, Reason: "proffs does not read the functions of a thread-safe (ZTS) PHP"}
	case !returnsHybrid(vmKind):
		return capture.Found{}, &capture.UnsupportedError{Found: found,
			Reason: "proffs reads the functions of a PHP that has the hybrid VM, as those built with GCC do, and this has another"}
	}
	c.loopShape = shapeReaders[code.Host](loop, c.Loop.Address)
	c.functionLayout, c.CurrentFrame = layoutOf(minor)
	c.CurrentFrame += globals
	found.Config, err = binary.Append(nil, binary.LittleEndian, c)
	return found, err
}

// returnsHybrid reads the code of zend_vm_kind, which returns a constant. Only the hybrid VM keeps the frame and the
// opline in registers, and runs the JIT's code within the loop's native frame.
func returnsHybrid(text []byte) bool {
	setsFour := [...]string{code.AMD64: "\xb8\x04\x00\x00\x00", code.ARM64: "\x80\x00\x80\x52"} // in eax, or w0
	return bytes.Contains(text, []byte(setsFour[code.Host]))
}

// version returns that of the module "standard". Before 8.3 no exported symbol gives PHP's own, and the module Core has the
// engine's until PHP has started.
func (e *engine) version() (string, error) {
	const (
		tableBuckets, bucketBytes = 16, 32
		moduleName, moduleVersion = 32, 88
		maxModules                = 256
	)
	registry := e.variable("module_registry")
	r := remote.Reader{Memory: e.memory, Err: e.exports.Err()}
	buckets, used := r.Word(registry+tableBuckets), uint32(r.Word(registry+tableBuckets+8))
	for i := range uint64(min(used, maxModules)) {
		if module := r.Word(buckets + i*bucketBytes); r.Text(r.Word(module+moduleName)) == "standard" {
			version := r.Text(r.Word(module + moduleVersion))
			return version, r.Err
		}
	}
	return "", cmp.Or(r.Err, errors.New("this php has no standard module: it has not started, or it is a patched build"))
}

var versionText = regexp.MustCompile(`^(\d{1,2})\.(\d{1,2})\.\d[!-~]{0,40}$`)

func parseVersion(version string) (found capture.Found, minor int, err error) {
	match := versionText.FindStringSubmatch(version)
	if match == nil {
		return capture.Found{}, 0, &capture.UnsupportedError{Reason: fmt.Sprintf("this php has the version %.40q; it may be a patched build", version)}
	}
	found = capture.Found{Runtime: "php " + match[1] + "." + match[2], Version: version}
	minor, _ = strconv.Atoi(match[2]) // it is digits
	if match[1] != strconv.Itoa(major) || minor < oldestMinor || minor > newestMinor {
		return capture.Found{}, 0, &capture.UnsupportedError{Found: found, Reason: fmt.Sprintf(
			"proffs reads the functions of PHP %d.%d to %d.%d, and this is %s", major, oldestMinor, major, newestMinor, version)}
	}
	return found, minor, nil
}
