package dotnet

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

const stopsSource = "../../../testdata/workloads/dotnet/Stops.cs"

var built struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	m.Run()
	os.RemoveAll(built.dir)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copyOfStops returns a directory with Stops.dll and its PDB, which the test may spoil.
func copyOfStops(t *testing.T) string {
	dotnet := need.Dotnet(t, "8")
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "proffs-stops-"); built.err == nil { //nolint:usetesting // it outlives the test
			generated := filepath.Join(built.dir, "Generated.cs")
			built.err = cmp.Or(os.WriteFile(generated, generatedSource(), 0o644),
				need.CompileCSharp(dotnet, filepath.Join(built.dir, "Stops.dll"), "Microsoft.NETCore.App", stopsSource, generated))
		}
	})
	must(t, built.err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(built.dir)))
	return dir
}

func eachDotnet(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range need.Dotnets() {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

// stops is that workload, and a source that reads it.
type stops struct {
	*source
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Scanner
	maps   code.MappingList

	place  string // where it stands; empty once it has ended
	line   int32  // of that call, as the compiler has it
	frames []ownFrame
	words  []uint64
}

// ownFrame is a caller as the runtime sees it.
type ownFrame struct {
	method   string
	offset   uint64 // of the return address
	il, line int32
}

// startStops returns at the first stop.
func startStops(t *testing.T, version, dir, mode string, variables ...string) *stops {
	fsharp, _ := filepath.Glob(filepath.Dir(need.Dotnet(t, "8")) + "/sdk/*/FSharp/FSharp.Core.dll")
	// Under any limit on its addresses, a runtime from 9 on can be left no pool for code, and then reuses addresses at once.
	command := []string{"-c", `ulimit -v 1000000000; exec "$0" "$@"`, need.Dotnet(t, version), filepath.Join(dir, "Stops.dll"), mode}
	s := &stops{t: t, cmd: exec.Command("/bin/sh", append(command, fsharp...)...)}
	s.cmd.Env = append(append(os.Environ(), "TMPDIR="+dir), variables...)
	s.cmd.Stderr = os.Stderr
	var err error
	s.input, err = s.cmd.StdinPipe()
	must(t, err)
	output, err := s.cmd.StdoutPipe()
	must(t, err)
	must(t, s.cmd.Start())
	t.Cleanup(s.kill)
	s.output = bufio.NewScanner(output)
	s.await()
	s.attach()
	return s
}

// attach starts afresh, with nothing cached.
func (s *stops) attach() {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", s.cmd.Process.Pid))
	must(s.t, err)
	s.maps = nil
	for line := range strings.Lines(string(text)) {
		var m code.Mapping
		var rights, ignored string
		_, _ = fmt.Sscanf(line, "%x-%x %s %x %s %s %s", &m.Start, &m.End, &rights, &m.Offset, &ignored, &ignored, &m.Path)
		if strings.Contains(rights, "x") {
			s.maps = append(s.maps, m)
		}
	}
	s.source = Runtime{}.Attach(code.Target{PID: code.PID(s.cmd.Process.Pid)}).(*source)
	if s.Refresh(s.maps, false); s.cache == nil {
		s.t.Fatalf("status: %+v", s.Status())
	}
}

func (s *stops) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

func (s *stops) await() {
	s.place, s.frames, s.words = "", nil, nil
	for s.place == "" && s.output.Scan() {
		var f ownFrame
		var word uint64
		if _, err := fmt.Sscanf(s.output.Text(), "frame %s %d %d %d", &f.method, &f.offset, &f.il, &f.line); err == nil {
			s.frames = append(s.frames, f)
		} else if _, err := fmt.Sscanf(s.output.Text(), "word %d", &word); err == nil {
			s.words = append(s.words, word)
		} else {
			_, _ = fmt.Sscanf(s.output.Text(), "stop %s %d", &s.place, &s.line)
		}
	}
}

func (s *stops) next() {
	fmt.Fprintln(s.input)
	s.await()
}

// returnAddress finds a frame's among the words of the stack, or returns 0. The runtime gives a handler the offset of its
// method's throw, so for that it finds the handler's own.
func (s *stops) returnAddress(f ownFrame) uint64 {
	for _, word := range s.words {
		if !s.cache.followsCall(word) {
			continue
		}
		if in, err := s.cache.functionAt(word - 1); err == nil && strings.HasSuffix(in.name.Frames[0].Method, "."+f.method) &&
			(f.method == "Handler") == in.IsFunclet() && (word-in.Entry == f.offset || in.IsFunclet()) {
			return word
		}
	}
	return 0
}

// returnAddressAfresh is returnAddress that leaves the source none the wiser.
func (s *stops) returnAddressAfresh(f ownFrame) uint64 {
	defer func(kept *source) { s.source = kept }(s.source)
	s.attach()
	return s.returnAddress(f)
}

// nameAt names a return address as in a sample of that time.
func (s *stops) nameAt(pc uint64, t code.Time) *code.Name {
	if step, ok := s.Step(&code.Cursor{Time: t, PC: pc}); ok {
		return step.Name
	}
	return code.Marked(code.Unknown, "")
}

// caller names the method that has stopped.
func (s *stops) caller() code.Frame {
	return s.nameAt(s.returnAddress(s.frames[0]), code.Now()).Frames[0]
}
