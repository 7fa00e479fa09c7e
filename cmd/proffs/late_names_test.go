package main

import (
	"debug/elf"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

const hotlineBuildID = "c0ffee00112233445566778899aabbccddeeff42"

// strippedHotline returns the workload with no symbols, and its debug file, alone in a directory.
func strippedHotline(t testing.TB) (h hotline, debugFile string) {
	t.Helper()
	h, debugFile = buildHotline(t, "gcc", "-Wl,--build-id=0x"+hotlineBuildID), OpenDir(t)+"/hotline.debug"
	toolOutput(t, "objcopy", "--only-keep-debug", h.program, debugFile)
	toolOutput(t, "strip", h.program)
	return h, debugFile
}

func wantNameless(t testing.TB, m *Mount) {
	t.Helper()
	if methods := m.Rows("methods"); userShare(methods, "[unknown]") < 85 || !strings.Contains(strings.Join(methods.Notes, "\n"), hotlineBuildID) {
		t.Fatalf("want no names, and a note with the build id:\n%s", methods)
	}
}

func awaitRenaming(t testing.TB, m *Mount, h hotline) {
	t.Helper()
	Eventually(t, "the samples are renamed", func() bool { return m.Rows("methods").Top().Method == "mix" })
	if top := settledRows(t, m, "lines").Top(); top.Line != h.hottest(t) || top.Pct < 60 {
		t.Errorf("want most samples at %s, got %+v", h.hottest(t), top)
	}
	if methods := settledRows(t, m, "methods"); TotalShare(methods, "crunch") < 85 || strings.Contains(strings.Join(methods.Notes, "\n"), hotlineBuildID) {
		t.Errorf("want crunch, and no more talk of a debug file:\n%s", methods)
	}
}

func TestLateDebugFileRenamesSamples(t *testing.T) {
	t.Parallel()
	for _, deleted := range []bool{false, true} {
		t.Run(fmt.Sprint("binary deleted=", deleted), func(t *testing.T) {
			h, debugFile := strippedHotline(t)
			debugDir := OpenDir(t)
			run := profileHotline(t, h.command(), Setup{Config: fmt.Sprintf("debug_dirs = [%q]", debugDir)})
			run.release()
			run.Ctl("stop")
			wantNameless(t, run.Mount)
			if deleted {
				Must(t, os.Remove(h.program))
			}
			toolOutput(t, "install", "-D", debugFile, filepath.Join(debugDir, ".build-id", hotlineBuildID[:2], hotlineBuildID[2:]+".debug"))
			awaitRenaming(t, run.Mount, h)
			if !deleted {
				readListing(t, run.Mount, "method/mix/asm").wantCode(h)
			}
		})
	}
}

// The daemon reads lines in the background. Reading samples does not ask for them.
func TestLinesOutliveTheirBinary(t *testing.T) {
	t.Parallel()
	WithLongerWaits(t, 4*time.Second, func(wait time.Duration) error {
		h := buildHotline(t, "gcc")
		run := profileHotline(t, h.command(), Setup{})
		run.release()
		run.Int("samples")
		time.Sleep(wait)
		h.build(t, "gcc", "-O1")
		if top := settledRows(t, run.Mount, "lines").Top(); top.Line != h.hottest(t) || top.Pct < 60 {
			return fmt.Errorf("want most samples at %s, got %+v", h.hottest(t), top)
		}
		return nil
	})
}

// inOwnNetwork is InOwnNamespace for a network with only loopback, since debuginfod listens on every address.
func inOwnNetwork(t *testing.T) bool {
	t.Helper()
	const inside = "PROFFS_TEST_NETWORK"
	if os.Getenv(inside) != "" {
		toolOutput(t, "ip", "link", "set", "lo", "up")
		return true
	}
	need.Program(t, "ip")
	self, err := os.Executable()
	Must(t, err)
	cmd := inNamespaces(t, "unshare", "--net", self, "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(cmd.Env, inside+"=1")
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

func TestDebuginfodRenamesSamplesAndGivesSources(t *testing.T) {
	t.Parallel()
	server := need.Program(t, "debuginfod")
	need.Program(t, "gcc")
	if !inOwnNetwork(t) {
		return
	}
	const uid = 54321
	h, debugFile := strippedHotline(t)
	cache := OpenDir(t)
	Must(t, os.WriteFile(cache+"/cache_miss_s", []byte("0"), 0o644)) // it answers before it has indexed
	run := profileHotline(t, AsUser(uid, h.command()), Setup{Env: []string{"DEBUGINFOD_URLS=http://127.0.0.1:8002", "DEBUGINFOD_CACHE_PATH=" + cache}})
	run.release()
	run.Ctl("stop")
	wantNameless(t, run.Mount)

	StartChild(t, exec.Command(server, "-F", "-p", "8002", "-d", OpenDir(t)+"/index", filepath.Dir(debugFile)))
	awaitRenaming(t, run.Mount, h)
	cached, err := elf.Open(filepath.Join(cache, hotlineBuildID, "debuginfo"))
	Must(t, err)
	cached.Close()

	// The server runs as root, and so can read a source that neither reader can.
	Must(t, os.Chmod(h.source, 0o600))
	readListing(t, mountAsUser{run.Mount, uid}, "method/mix/source").wantNote("you may not read")
	if sources, _ := filepath.Glob(filepath.Join(cache, hotlineBuildID, "source*")); len(sources) > 0 {
		t.Errorf("an ordinary user had %v fetched", sources)
	}
	run.Ctl("save kept")
	dir := OpenDir(t)
	toolOutput(t, "install", "-m", "644", run.SessionDir+"/kept.proffs", dir)
	cmd := AsUser(uid, Proffs(t, "cat", "--session-dir", dir, "kept/method/mix/source"))
	cmd.Env = append(cmd.Env, "DEBUGINFOD_URLS=http://127.0.0.1:8002", "DEBUGINFOD_CACHE_PATH="+OpenDir(t))
	cat := StartChild(t, cmd)
	if cat.Wait(); !strings.Contains(cat.Output(), "// hottest") {
		t.Errorf("want the server's text:\n%s", cat.Output())
	}
}

func TestSlowDebuginfodIsAskedOnceAndHoldsUpNoRead(t *testing.T) {
	t.Parallel()
	h, debugFile := strippedHotline(t)
	var requests atomic.Int32
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, hotlineBuildID) {
			http.NotFound(w, r)
			return
		}
		requests.Add(1)
		<-answer
		http.ServeFile(w, r, debugFile)
	}))
	t.Cleanup(server.Close)
	letAnswer := sync.OnceFunc(func() { close(answer) })
	defer letAnswer()

	run := profileHotline(t, h.command(), Setup{Env: []string{"DEBUGINFOD_URLS=" + server.URL, "DEBUGINFOD_CACHE_PATH=" + OpenDir(t)}})
	run.Ctl("stop")
	Eventually(t, "the server is asked", func() bool { return run.Read("methods") != "" && requests.Load() > 0 })
	for range 20 {
		if notes := run.Rows("methods").Notes; !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "still being read") }) {
			t.Fatalf("no note says that names are pending: %q", notes)
		}
	}
	saver := StartChild(t, exec.Command("sh", "-c", `echo save waited > "$0"`, run.Path("ctl")))
	Eventually(t, "the save has begun", func() bool {
		call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", saver.PID)) // it may have exited
		return strings.HasPrefix(string(call), fmt.Sprint(syscall.SYS_WRITE, " ")) || saver.Exited()
	})
	time.Sleep(1500 * time.Millisecond) // at least as long as a read would wait
	if saver.Exited() {
		t.Error("the save did not wait for the server")
	}
	letAnswer()
	saver.Wait()
	if methods := run.Rows("sessions/waited/methods"); methods.Top().Method != "mix" || requests.Load() != 1 {
		t.Errorf("after %d requests, the session has:\n%s", requests.Load(), methods)
	}
}
