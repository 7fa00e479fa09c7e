package jit

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// rig is an idle child process, in whose name a test writes files.
type rig struct {
	*testing.T
	*Process
	pid      int
	child    *exec.Cmd
	maps     []Mapping
	mapPath  string
	dumpPath string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	child := exec.Command("/bin/sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid
	r := &rig{
		T: t, Process: Watch(Target{PID: PID(pid), Start: Now()}), pid: pid, child: child, maps: []Mapping{{Start: 0x1000, End: 0x9000}},
		mapPath: fmt.Sprintf("/tmp/perf-%d.map", pid), dumpPath: filepath.Join(t.TempDir(), fmt.Sprintf("jit-%d.dump", pid)),
	}
	os.Remove(r.mapPath)
	t.Cleanup(func() {
		r.kill()
		r.Close()
		os.Remove(r.mapPath)
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) kill() {
	_ = r.child.Process.Kill()
	_ = r.child.Wait()
}

func (r *rig) refresh() (late bool) {
	for {
		changed, again := r.Refresh(r.maps, false)
		if late = late || changed; again == 0 {
			return late
		}
	}
}

func (r *rig) exit() (late bool) {
	r.kill()
	late, _ = r.Refresh(r.maps, true)
	return late
}

func (r *rig) append(path, text string) {
	r.Helper()
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	r.must(err)
	defer f.Close()
	_, err = f.WriteString(text)
	r.must(err)
}

// step looks up a return address whose call is at addr.
func (r *rig) step(addr uint64, t Time) Step {
	return r.Step(&Cursor{Time: t, PC: addr + 1})
}

// want checks that Step and Names both give a method.
func (r *rig) want(addr uint64, t Time, method string) {
	r.Helper()
	name := r.step(addr, t).Name
	if got := name.Frames[0].Method; got != method || strings.HasPrefix(got, "[") && name.Hint == "" {
		r.Errorf("at %#x: %s (hint %q), want %s; report %+v", addr, got, name.Hint, method, r.Report())
	}
	if spans := r.Names(addr, t, t); len(spans) != 1 || spans[0].Name != name || spans[0].From != t {
		r.Errorf("at %#x: Names gives %+v, and Step %+v", addr, spans, name)
	}
}

func (r *rig) wantProblem(source, part string) {
	r.Helper()
	if report := r.Report(); report.Source != source || !strings.Contains(strings.Join(report.Problems, "\n"), part) {
		r.Errorf("report %+v, want source %s and a problem with %q", report, source, part)
	}
}

// pack lays out uint32, uint64, Time and string values as a jitdump does.
func pack(values ...any) string {
	var b []byte
	for _, value := range values {
		if text, ok := value.(string); ok {
			b = append(b, text...)
			continue
		}
		var err error
		if b, err = binary.Append(b, binary.NativeEndian, value); err != nil {
			panic(err)
		}
	}
	return string(b)
}

func dumpHeader(pid int, flags uint64) string {
	return pack(uint32(0x4a695444), uint32(1), uint32(40), uint32(62), uint32(0), uint32(pid), uint64(0), flags)
}

func record(kind uint32, t Time, fields ...any) string {
	body := pack(fields...)
	return pack(kind, uint32(16+len(body)), t, body)
}

func load(t Time, addr, size uint64, name string) string {
	return record(0, t, uint64(0), addr, addr, size, uint64(0), name+"\x00", strings.Repeat("\x90", int(size)))
}

func move(t Time, from, to, size uint64) string {
	return record(1, t, uint64(0), to, from, to, size, uint64(0))
}

// startDump writes the start of a dump, and adds its mapping.
func (r *rig) startDump(text string) {
	r.append(r.dumpPath, text)
	r.maps = append(r.maps, Mapping{Start: 0x10000, End: 0x11000, Path: r.dumpPath})
}
