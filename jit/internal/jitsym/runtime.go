// Package jitsym knows the conventions of the runtimes that write perf maps and jitdumps: how to recognise Node,
// CPython, LuaJIT, Erlang and OpenJ9, which flags make them write one, and how they spell their symbols.
package jitsym

import (
	"path"
	"strconv"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
)

// Kind is a family of runtimes.
type Kind uint8

// The kinds.
const (
	Other Kind = iota
	V8
	CPython
	LuaJIT
	OpenJ9
	Erlang
)

// Runtime is the language runtime of a process.
type Runtime struct {
	Kind Kind
	Name string // such as "python 3.13"
	Hint string // how to make it give names
}

const (
	nodeHint = "start node with --perf-basic-prof (or --perf-prof, which adds lines) and " +
		"--interpreted-frames-native-stack to see JavaScript functions"
	pythonHint = "start python with -X perf, or with PYTHONPERFSUPPORT=1, to see Python functions"
	openJ9Hint = "this JVM is OpenJ9, whose memory proffs does not read; start it with -XX:+PerfTool to see its compiled methods"
	erlangHint = "start erl with +JPperf true to see Erlang functions"
	luaHint    = "use a LuaJIT that was built with LUAJIT_USE_PERFTOOLS, or write /tmp/perf-PID.map from jit.attach, to see its traces"
)

// Recognise tells a runtime by the file name of its program or library.
func Recognise(m code.Mapping) (Runtime, bool) {
	file := path.Base(strings.TrimSuffix(m.Path, " (deleted)"))
	if file == "node" || file == "nodejs" || strings.HasPrefix(file, "libnode.so") {
		return Runtime{Kind: V8, Name: "node", Hint: nodeHint}, true
	}
	if name := strings.TrimPrefix(file, "lib"); name == "luajit" || strings.HasPrefix(name, "luajit-") {
		return Runtime{Kind: LuaJIT, Name: "luajit", Hint: luaHint}, true
	}
	if strings.HasPrefix(file, "libj9vm") { // such as libj9vm29.so
		return Runtime{Kind: OpenJ9, Name: "openj9", Hint: openJ9Hint}, true
	}
	if file == "beam.smp" {
		return Runtime{Kind: Erlang, Name: "erlang", Hint: erlangHint}, true
	}
	if version, ok := strings.CutPrefix(strings.TrimPrefix(file, "lib"), "python"); ok {
		return python(version)
	}
	return Runtime{}, false
}

// python reads what follows the word in python3, python3.13t or libpython3.11.so.1.0.
func python(version string) (Runtime, bool) {
	version, _, _ = strings.Cut(version, ".so")
	version = strings.TrimRight(version, "dmtu") // ABI flags
	if version == "" || version == "3" {
		return Runtime{Kind: CPython, Name: "python", Hint: pythonHint + " (3.12 or later)"}, true
	}
	majorText, minorText, _ := strings.Cut(version, ".")
	major, majorErr := strconv.ParseUint(majorText, 10, 8)
	minor, minorErr := strconv.ParseUint(minorText, 10, 8)
	if majorErr != nil || minorErr != nil {
		return Runtime{}, false
	}
	host := Runtime{Kind: CPython, Name: "python " + version, Hint: pythonHint}
	if major < 3 || major == 3 && minor < 12 {
		host.Hint = "use python 3.12 or later, with -X perf, to see Python functions"
	}
	return host, true
}
