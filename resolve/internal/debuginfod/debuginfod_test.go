package debuginfod

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proffs/proffs/testdata/need"
)

const (
	testID  = "0123456789abcdef0123456789abcdef01234567"
	otherID = "fedcba9876543210fedcba9876543210fedcba98"
)

func run(t *testing.T, words ...string) string {
	t.Helper()
	need.Program(t, words[0])
	out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, out)
	}
	return strings.TrimSpace(string(out))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, file *os.File, err error, want []byte) {
	t.Helper()
	if err != nil {
		t.Error(err)
		return
	}
	defer file.Close()
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, not the %d served: %v", len(got), len(want), err)
	}
}

func debugFile(t *testing.T, id string) []byte {
	path := filepath.Join(t.TempDir(), "program")
	run(t, "gcc", "-g", "-Wl,--build-id=0x"+id, "-o", path, "testdata/empty.c")
	return read(t, path)
}

// client has an empty cache, and the defaults but for the given NAME=VALUE settings.
func client(t *testing.T, urls string, settings ...string) *Client {
	// A download that was given up may still be writing here when the test ends, which t.TempDir takes for a failure.
	cache, err := os.MkdirTemp("", "proffs-debuginfod") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(cache) })
	defaults := []string{"URLS=" + urls, "CACHE_PATH=" + cache, "TIMEOUT=", "MAXTIME=", "MAXSIZE=", "RETRY_LIMIT=", "HEADERS_FILE="}
	for _, setting := range append(defaults, settings...) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("DEBUGINFOD_"+name, value)
	}
	return FromEnvironment()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func sending(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func stalling(w http.ResponseWriter, r *http.Request) {
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestEnvironment(t *testing.T) {
	if client(t, "") != nil || client(t, " \n") != nil {
		t.Error("there is a client without a server")
	}
	url, home := serve(t, http.NotFound), t.TempDir()
	t.Setenv("HOME", home)
	check := func(xdg, want string) {
		t.Helper()
		t.Setenv("XDG_CACHE_HOME", xdg)
		if c := client(t, url, "CACHE_PATH="); string(c.cache) != home+want {
			t.Errorf("the cache is %s, not %s", c.cache, home+want)
		}
	}
	check("", "/.cache/debuginfod_client")
	check(home+"/xdg", "/xdg/debuginfod_client")
	write(t, home+"/.debuginfod_client_cache/cache_miss_s", nil)
	check(home+"/xdg", "/.debuginfod_client_cache")
}

func TestBadAnswersLeaveNothingInTheCache(t *testing.T) {
	good := debugFile(t, testID)
	for _, c := range []struct {
		complaint, setting string
		handler            http.HandlerFunc
	}{
		{"its build id is", "MAXSIZE=", sending(debugFile(t, otherID))},
		{"not a whole ELF file", "MAXSIZE=", sending([]byte("<html>Please log in</html>"))},
		{"not a whole ELF file", "MAXSIZE=", sending(good[:len(good)/2])},
		{"raise DEBUGINFOD_MAXSIZE", "MAXSIZE=5000", sending(good)},
		{"whole number of bytes", "MAXSIZE=1G", sending(good)},
		{"raise DEBUGINFOD_TIMEOUT", "TIMEOUT=1", stalling},
		{"raise DEBUGINFOD_MAXTIME", "MAXTIME=1", stalling},
		{"answered 503", "MAXSIZE=", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }},
		{"raise DEBUGINFOD_MAXSIZE", "MAXSIZE=", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(defaultMaxSize+1))
		}},
		{"unexpected EOF", "MAXSIZE=", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(good)+1))
			_, _ = w.Write(good)
		}},
	} {
		client := client(t, strings.Replace(serve(t, c.handler), "//", "//user:secret@", 1), c.setting, "RETRY_LIMIT=0")
		_, err := client.Debuginfo(t.Context(), testID)
		if err == nil || !strings.Contains(err.Error(), c.complaint) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %q and no password, got %v", c.complaint, err)
		}
		if left, _ := os.ReadDir(client.cache.path(testID)); len(left) > 0 {
			t.Errorf("%s: the cache holds %v", c.complaint, left)
		}
	}
}

func TestLaterServerAndDamagedCacheAndConcurrency(t *testing.T) {
	good := debugFile(t, testID)
	c := client(t, serve(t, http.NotFound)+"/  "+serve(t, sending(nil))+"\n"+strings.TrimPrefix(serve(t, sending(good)), "http://"))
	write(t, c.cache.path(testID, "debuginfo"), good[:100])
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			file, err := c.Debuginfo(t.Context(), strings.ToUpper(testID))
			expect(t, file, err, good)
		})
	}
	group.Wait()
}

func TestMissesAreRememberedForAWhile(t *testing.T) {
	var requests atomic.Int32
	c := client(t, serve(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); http.NotFound(w, r) }))
	ask := func(wantRequests int32) {
		t.Helper()
		if _, err := c.Debuginfo(t.Context(), testID); !errors.Is(err, ErrNotFound) || requests.Load() != wantRequests {
			t.Errorf("%v after %d requests, want %d", err, requests.Load(), wantRequests)
		}
	}
	ask(1)
	ask(1)
	age(t, c.cache.path(testID, "debuginfo"), 11*time.Minute)
	ask(2)
	ask(2)
	write(t, c.cache.path("cache_miss_s"), []byte("0\n"))
	ask(3)
}

func age(t *testing.T, path string, by time.Duration) {
	t.Helper()
	if err := os.Chtimes(path, time.Now().Add(-by), time.Now().Add(-by)); err != nil {
		t.Fatal(err)
	}
}

func TestCleaningRemovesOnlyUnusedArtifacts(t *testing.T) {
	c := client(t, serve(t, http.NotFound))
	const day = 24 * time.Hour
	files := []struct {
		name string
		age  time.Duration
		kept bool
	}{
		{"cache_clean_interval_s", 2 * day, true},
		{"aa/debuginfo", 8 * day, false},
		{"aa/executable", 6 * day, true},
		{"aa/notes.txt", 8 * day, true},
		{"project/source.c", 8 * day, true},
	}
	for _, f := range files {
		write(t, c.cache.path(f.name), []byte("86400"))
		age(t, c.cache.path(f.name), f.age)
	}
	if _, err := c.Debuginfo(t.Context(), testID); !errors.Is(err, ErrNotFound) {
		t.Fatal(err)
	}
	for _, f := range files {
		if _, err := os.Stat(c.cache.path(f.name)); (err == nil) != f.kept {
			t.Errorf("%s: %v", f.name, err)
		}
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := client(t, serve(t, func(w http.ResponseWriter, r *http.Request) { cancel(); stalling(w, r) }))
	if _, err := c.Debuginfo(ctx, testID); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestOddNames(t *testing.T) {
	c := client(t, serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
	for _, id := range []string{"", "abc", "../" + testID} {
		if _, err := c.Debuginfo(t.Context(), id); err == nil || !strings.Contains(err.Error(), "not a build id") {
			t.Errorf("%q: %v", id, err)
		}
	}
	if _, err := c.Source(t.Context(), testID, "main.c"); err == nil {
		t.Error("a relative path was accepted")
	}
	long := strings.Repeat("/deep", 100) + "/a.c"
	for path, clean := range map[string]string{"/a/../../b?%.c": "/b?%.c", long: long} {
		file, err := c.Source(t.Context(), testID, path)
		expect(t, file, err, []byte("/buildid/"+testID+"/source"+clean))
	}
}

func TestSignaturePoliciesAreNotServers(t *testing.T) {
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	if _, err := client(t, "ima:enforcing "+empty.URL+" ima:ignore").Debuginfo(t.Context(), testID); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
}
