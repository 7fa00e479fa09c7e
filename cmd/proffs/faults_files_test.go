package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// buildCalled builds a program or library of that name, which spins in a function of that name.
func buildCalled(t *testing.T, name string, flags ...string) string {
	t.Helper()
	built := buildC(t, "named.c", append(flags, "-DNAME="+name)...)
	path := filepath.Join(filepath.Dir(built), name)
	Must(t, os.Rename(built, path))
	return path
}

func TestBinariesOnAHungFilesystem(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"open", "read"} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			const runs = 60
			// With no build id, each run is a file of its own to be read.
			disk := mountBadDisk(t, buildCalled(t, "remote"), buildCalled(t, "brief", "-DMS=6", "-Wl,--build-id=none"))
			shell := startProfiledShell(t)
			m := MountOn(t, shell.PID)
			descriptors := countProcEntries(t, m, "fd")
			resume := disk.hang(t, m, call)
			shell.run("%[1]s/remote; for i in {1..%d}; do %[1]s/brief; done; %[3]s", disk.dir, runs, buildCalled(t, "local"))

			for range 5 {
				methods := m.Rows("methods")
				wantNone(t, methods, "remote", "brief")
				if m.Int("method/local/samples") < 200 || m.Int("image/remote/samples") < 200 {
					t.Fatalf("want the local program named, and the remote one counted\n%s", methods)
				}
			}
			if notes := strings.Join(m.Rows("image/remote/methods").Notes, "\n"); !strings.Contains(notes, "still being read") {
				t.Errorf("the notes do not say why there are no names: %s", notes)
			}
			m.Ctl("new faults page-faults pid=%d", shell.PID)
			m.Ctl("delete faults")
			wantRefusal(t, disk.probe(t, m, "remote", shell.PID), "does not answer")
			if calls, more := disk.calls(), countProcEntries(t, m, "fd")-descriptors; calls == 0 || calls > runs/4 || more > runs/2 {
				t.Errorf("%d runs have left %d threads hanging, with %d more descriptors", runs, calls, more)
			}

			resume()
			awaitNamed(t, m, "remote")
			Eventually(t, "every run has its name", func() bool { return Share(m.Rows("image/brief/methods"), "[unknown]") == 0 })
			wantHealthy(t, m, descriptors)
		})
	}
}

func TestCommandsAndExitOutlastAHungFilesystem(t *testing.T) {
	t.Parallel()
	disk := mountBadDisk(t, buildCalled(t, "remote"))
	shell := startProfiledShell(t)
	m := MountOn(t, shell.PID)
	disk.hang(t, m, "read")
	shell.run("%s/remote; %s", disk.dir, buildCalled(t, "local"))
	wantRefusal(t, disk.probe(t, m, "remote", shell.PID), "does not answer")
	if disk.calls() != 2 {
		t.Errorf("%d calls hang, want one for the names and one for the probe", disk.calls())
	}
	saved := wantCleanExit(t, m)
	wantMostly(t, saved.Rows("image/local/methods"), "local")
	wantMostly(t, saved.Rows("image/remote/methods"), "[unknown]")
}

// splitDebug takes a program's symbols out to a file that it links to, and returns that file.
func splitDebug(t *testing.T, program string, strip string) string {
	t.Helper()
	debug := program + ".debug"
	objcopy := need.Program(t, "objcopy")
	Must(t, exec.Command(objcopy, "--only-keep-debug", program, debug).Run())
	Must(t, exec.Command(objcopy, strip, "--add-gnu-debuglink="+debug, program).Run())
	return debug
}

func TestADebugFileOnAHungFilesystemCostsOnlyItsLines(t *testing.T) {
	t.Parallel()
	program := buildCalled(t, "local", "-g")
	debug := splitDebug(t, program, "--strip-debug")
	disk := mountBadDisk(t, debug)
	Must(t, os.Remove(debug))
	Must(t, os.Symlink(disk.dir+"/local.debug", debug))
	shell := startProfiledShell(t)
	m := MountOn(t, shell.PID)
	resume := disk.hang(t, m, "open")
	shell.run("%s", program)
	awaitNamed(t, m, "local")
	if disk.calls() == 0 {
		t.Error("the debug file was not looked for")
	}
	resume()
	Eventually(t, "the lines come", func() bool { return strings.Contains(m.Read("lines"), "named.c:") })
}

func TestABinaryThatFailsWhileItIsRead(t *testing.T) {
	t.Parallel()
	library, loader := buildCalled(t, "victim", "-shared", "-fPIC"), buildC(t, "loader.c")
	whole, err := os.ReadFile(library)
	Must(t, err)
	parsed, err := elf.NewFile(bytes.NewReader(whole))
	Must(t, err)
	symbols := parsed.Section(".symtab")
	inSymbols := func(offset int64) bool { return uint64(offset)-symbols.Offset < symbols.Size }
	// Only the headers and symbols are cut off, as the workload would die of losing its code.
	cut := func(d *badDisk) syscall.Errno { d.files["victim"] = whole[:symbols.Offset]; return 0 }
	for name, fault := range map[string]struct {
		at     func(offset int64) bool
		inject func(*badDisk) syscall.Errno
		rerun  bool
	}{
		"truncated in its symbols": {inSymbols, cut, true},
		"truncated at once":        {func(int64) bool { return true }, cut, true},
		"unreadable":               {inSymbols, func(*badDisk) syscall.Errno { return syscall.EIO }, false},
	} {
		t.Run(name, func(t *testing.T) {
			disk := mountBadDisk(t, library)
			shell := startProfiledShell(t)
			m := MountOn(t, shell.PID)
			descriptors := countProcEntries(t, m, "fd")
			disk.change(func() {
				disk.daemon, disk.onRead = m.Daemon.PID, func(offset int64) syscall.Errno {
					if !fault.at(offset) {
						return 0
					}
					return fault.inject(disk)
				}
			})
			shell.run("%s %s/victim", loader, disk.dir)
			methods := m.Rows("image/victim/methods")
			if Share(methods, "[unknown]") != 100 || !strings.Contains(methods.String(), "victim gives no names") {
				t.Errorf("want no names, and the reason\n%s", methods)
			}

			disk.change(func() { disk.files["victim"], disk.onRead = whole, nil })
			if fault.rerun {
				shell.run("%s %s/victim", loader, disk.dir)
			}
			awaitNamed(t, m, "victim")
			wantNone(t, m.Rows("image/victim/methods"), "[unknown]")
			wantHealthy(t, m, descriptors)
		})
	}
}

func TestTheDaemonAsksNothingOfItsOwnMount(t *testing.T) {
	t.Parallel()
	mapper := hold(t, BuildWorkload(t, "gcc", "faults/mapper.c", "-O2", "-fno-stack-protector"))
	stripped := buildCalled(t, "linked")
	debug := splitDebug(t, stripped, "--strip-all")
	shell := startProfiledShell(t)
	m := MountOn(t, mapper.PID, shell.PID)
	t.Cleanup(func() { _ = syscall.Unmount(m.Dir, syscall.MNT_FORCE) }) // frees a daemon that waits for itself
	descriptors := countProcEntries(t, m, "fd")
	const requests = "fuse:fuse_request_send"
	need.That(t, strings.Contains(m.Read("events"), requests), "the tracepoint "+requests+", which came with Linux 6.12")
	m.Ctl("new own %s count-only pid=%d", requests, m.Daemon.PID)
	m.Ctl("new others %s count-only pid=%d", requests, mapper.PID)

	_, err := io.WriteString(mapper.input, "\n"+m.Path("status")+"\n")
	Must(t, err)
	mapper.finish()
	if methods := m.Rows("image/status/methods"); len(methods.Rows) != 1 || !strings.Contains(methods.String(), "own mount") {
		t.Errorf("want the mapped report's samples, and why they have no name\n%s", methods)
	}
	Must(t, os.Remove(debug))
	Must(t, os.Symlink(m.Path("methods"), debug))
	shell.run("%s", stripped)
	wantMostly(t, m.Rows("image/linked/lines"), "[unknown]")
	for _, path := range []string{m.Dir, m.Path("methods"), debug, m.Dir + "/../elsewhere", "/proc/self/root" + debug} {
		wantRefusal(t, m.Try("ctl", fmt.Sprintf("new p uprobe:%s:main pid=%d", path, shell.PID)), "this very mount")
		wantRefusal(t, m.Try("ctl", "aot map "+path), "this very mount")
	}

	if own, others := m.Int("counters/own/count"), m.Int("counters/others/count"); own != 0 || others == 0 {
		t.Errorf("the daemon sent %d requests and the workload %d; want none and some", own, others)
	}
	m.Ctl("delete own")
	m.Ctl("delete others")
	wantHealthy(t, m, descriptors)
}

func TestSessionsCannotBeKeptOnTheMount(t *testing.T) {
	t.Parallel()
	dir := OpenDir(t)
	Must(t, os.Symlink(dir+"/prof", dir+"/link"))
	for _, sessions := range []string{"prof", "prof/sessions", "link/a/b"} {
		output := ShellInNamespace(t, `timeout 60 proffs mount -f --session-dir "$1" "$2" 2>&1 || true`, dir+"/"+sessions, dir+"/prof")
		if !strings.Contains(output, "inside the mount") {
			t.Errorf("--session-dir %s gave %q, want a refusal", sessions, output)
		}
	}
}
