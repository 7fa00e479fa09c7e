package debuginfod

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

const (
	inNamespace = "PROFFS_TEST_IN_NETWORK_NAMESPACE"
	realServer  = "http://127.0.0.1:8002"
)

// rerunInNamespace runs the calling test again where loopback is the only network,
// because debuginfod cannot be told to listen on loopback alone.
func rerunInNamespace(t *testing.T) {
	need.Programs(t, "gcc", "ip", "debuginfod", "debuginfod-find")
	var output bytes.Buffer
	cmd := exec.Command(os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), inNamespace+"=1"), &output, &output
	// The PID namespace ends the server however the test ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	err := cmd.Start()
	need.That(t, err == nil, fmt.Sprint("the right to make a network namespace: ", err))
	if err := cmd.Wait(); err != nil || !strings.Contains(output.String(), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, &output)
	}
}

// startServer returns once the server has indexed the two files in dir, and gives a function that stops it.
func startServer(t *testing.T, dir string) (stop func()) {
	run(t, "ip", "link", "set", "lo", "up")
	t.Setenv("DEBUGINFOD_URLS", "") // no upstream servers
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	server := exec.Command("debuginfod", "-F", "-p", "8002", "-d", filepath.Join(t.TempDir(), "index"), dir)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() { _, _ = server.Process.Kill(), server.Wait() }
	t.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		response, err := http.Get(realServer + "/metrics")
		if err != nil {
			continue
		}
		metrics, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if bytes.Contains(metrics, []byte(`thread_work_total{role="scan"} 2`)) {
			return stop
		}
	}
	t.Fatal("debuginfod did not index " + dir)
	return nil
}

func TestWithElfutils(t *testing.T) {
	if os.Getenv(inNamespace) == "" {
		rerunInNamespace(t)
		return
	}
	dir := t.TempDir()
	source, text := filepath.Join(dir, "c++ #1 é.c"), read(t, "testdata/empty.c")
	write(t, source, text)
	program := filepath.Join(dir, "program")
	run(t, "gcc", "-g", "-Wl,--build-id=0x"+testID, "-o", program, source)
	stop := startServer(t, dir)

	fetchBoth := func(c *Client) {
		t.Helper()
		file, err := c.Debuginfo(t.Context(), testID)
		expect(t, file, err, read(t, program))
		file, err = c.Source(t.Context(), testID, source)
		expect(t, file, err, text)
		if _, err := c.Debuginfo(t.Context(), otherID); !errors.Is(err, ErrNotFound) {
			t.Errorf("an unknown build: %v", err)
		}
	}
	findBoth := func() {
		t.Helper()
		if !bytes.Equal(read(t, run(t, "debuginfod-find", "debuginfo", testID)), read(t, program)) ||
			!bytes.Equal(read(t, run(t, "debuginfod-find", "source", testID, source)), text) {
			t.Error("debuginfod-find found other files")
		}
		out, err := exec.Command("debuginfod-find", "debuginfo", otherID).CombinedOutput()
		if err == nil || !bytes.Contains(out, []byte("No such file")) {
			t.Errorf("debuginfod-find on an unknown build: %s", out)
		}
	}
	if _, err := client(t, realServer, "MAXSIZE=100").Debuginfo(t.Context(), testID); err == nil || !strings.Contains(err.Error(), "raise DEBUGINFOD_MAXSIZE") {
		t.Errorf("with a small limit: %v", err)
	}
	ours := client(t, realServer)
	fetchBoth(ours)
	theirs := client(t, realServer)
	findBoth()

	stop() // now only the caches can answer, and a request would be refused rather than not found
	fetchBoth(theirs)
	t.Setenv("DEBUGINFOD_CACHE_PATH", string(ours.cache))
	findBoth()
}
