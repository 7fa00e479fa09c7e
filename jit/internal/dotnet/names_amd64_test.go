package dotnet

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

// Two assemblies take turns at one address. Only one of them is ever there when the process is read.
func TestAnAssemblyThatComesBackDoesNotNameTheOneBetween(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		s := startStops(t, version, copyOfStops(t), "unload", "DOTNET_InitialExecMemoryPercent=0")
		var last, reused uint64
		for range 5 {
			if s.place != "Even" {
				t.Fatalf("it stands at %q", s.place)
			}
			pc := s.returnAddress(s.frames[1])
			if got := s.nameAt(pc, code.Now()).Frames[0]; got.Method != "Stops.Even" || got.Line == 0 {
				t.Errorf("while it is loaded: got %v", got)
			}
			loader := s.cache.sites[siteKey{pc: pc}].function.method.Loader
			if loader <= last || loader > 100 {
				t.Errorf("loader %d follows %d", loader, last)
			}
			last = loader
			s.next()
			odd, sampled := s.returnAddressAfresh(s.frames[1]), code.Now()
			s.next()
			if got := s.nameAt(odd, sampled).Frames[0]; got.Method != code.Unknown {
				t.Errorf("Stops.Odd is named %v", got)
			}
			if odd == pc {
				reused++
			}
		}
		t.Logf("%d addresses were reused", reused)
	})
}

// A method with no frame looks like a write barrier, once the runtime has forgotten it.
func TestUnloadedCodeIsNoStub(t *testing.T) {
	s := startStops(t, "8", copyOfStops(t), "unload")
	stack := binary.LittleEndian.AppendUint64(nil, s.returnAddress(s.frames[2]))
	even, err := s.cache.runtime.CodeAt(s.returnAddress(s.frames[1]))
	must(t, err)
	sampled := code.Now()
	s.next()
	for range 2 {
		c := code.Cursor{Time: sampled, PC: even.Start, SP: 8, Exact: true, Stack: stack, StackBase: 8}
		if step, ok := s.Step(&c); ok && step.Name.Frames[0].Method != code.Unknown {
			t.Errorf("got %v", step.Name.Frames)
		}
	}
}

func TestCodeThatReplacesFreedCodeDoesNotNameEarlierSamples(t *testing.T) {
	s := startStops(t, "8", copyOfStops(t), "lines")
	pc, sampled := s.returnAddressAfresh(s.frames[0]), code.Now()
	s.cache.freeable[(pc-1)/pageBytes] = true
	if early, late := s.nameAt(pc, sampled), s.nameAt(pc, code.Now()); early != unproved || late.Frames[0].Method != "Stops.Plain" {
		t.Errorf("got %v, and then %v", early.Frames, late.Frames)
	}
}

func TestADamagedAssemblyCostsOnlyItsOwnNames(t *testing.T) {
	dir := copyOfStops(t)
	path := filepath.Join(dir, "Stops.dll")
	whole, err := os.ReadFile(path)
	must(t, err)
	s := startStops(t, "8", dir, "lines")
	for s.place != "Libraries" {
		s.next()
	}
	own, framework := s.returnAddress(s.frames[0]), s.returnAddress(s.frames[1])
	// The process has the file mapped, and so sees it change.
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	spoil := func(text string) func() error {
		return func() error {
			_, err := file.WriteAt([]byte("??"), int64(bytes.Index(whole, []byte(text))))
			return err
		}
	}
	for _, damage := range []struct {
		cause string
		do    func() error
	}{
		{"makes no sense", spoil("#Strings")},
		{"cannot be found", spoil("BSJB")},
		{"has no PE header", spoil("MZ")},
		{"cannot be read", func() error { return file.Truncate(0) }},
	} {
		must(t, damage.do())
		s.attach()
		got := s.nameAt(own, code.Now())
		if got.Frames[0].Method != code.Unknown || !strings.HasPrefix(got.Hint, path) || !strings.Contains(got.Hint, damage.cause) {
			t.Errorf("%s: got %+v", damage.cause, got)
		}
		if other := s.nameAt(framework, code.Now()).Frames[0]; !strings.HasPrefix(other.Method, "System.") {
			t.Errorf("%s: its caller is %v", damage.cause, other)
		}
	}
}

// The process is killed while it is read over and over, so each run cuts the reading at another place.
func TestAProcessThatDiesWhileItIsReadGetsNoWrongName(t *testing.T) {
	s := startStops(t, "10", copyOfStops(t), "lines")
	pc, want := s.returnAddress(s.frames[0]), s.caller()
	dead := make(chan struct{})
	go func() {
		defer close(dead)
		s.kill()
	}()
	var got *code.Name
	for alive := true; alive; {
		select {
		case <-dead:
			alive = false
		default:
		}
		s.cache = newCache(s.cache.runtime, s.memory, &s.Journal)
		got = s.nameAt(pc, code.Now())
		if f := got.Frames[0]; f != want && f != (code.Frame{Method: want.Method}) && f.Method != code.Unknown {
			t.Errorf("got %v, want %v", f, want)
		}
	}
	if status := s.Status(); got != exited || len(status.Problems)+len(s.NoLines()) > 0 {
		t.Errorf("at last: %+v, with %+v", got, status)
	}
}

func TestHelpersAreStubs(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		s := startStops(t, version, copyOfStops(t), "lines")
		caller := s.returnAddress(s.frames[0])
		// The runtime's buffer starts with the page of the barriers, and one of thunks.
		i := slices.IndexFunc(s.maps, func(m code.Mapping) bool { return m.Path == "/memfd:doublemapper" && m.Offset == 0 })
		for _, try := range []struct {
			page  code.Mapping
			named bool
		}{{s.maps[i], true}, {s.maps[i+1], false}, {s.maps[i+1], true}} {
			c := code.Cursor{Time: code.Now(), PC: try.page.Start + 64, SP: 8, Exact: true, StackBase: 8}
			c.Stack = binary.LittleEndian.AppendUint64(nil, caller)
			if step, ok := s.Step(&c); ok != try.named || ok && (step.Name != stubName || c.PC != caller) {
				t.Errorf("%+v: got %+v, %v", try, step, ok)
			}
		}
	})
}
