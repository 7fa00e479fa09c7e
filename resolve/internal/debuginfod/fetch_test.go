package debuginfod

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// With no timeout, a client that waited for the first server would never return.
func TestAHangingServerCostsNothing(t *testing.T) {
	large := []byte(strings.Repeat("source\n", progressBytes))
	for name, hang := range map[string]func(http.ResponseWriter){
		"before its header": func(http.ResponseWriter) {},
		"after its header":  func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"half way":          func(w http.ResponseWriter) { _, _ = w.Write(large[:len(large)/2]); w.(http.Flusher).Flush() },
	} {
		t.Run(name, func(t *testing.T) {
			hanging, dropped := make(chan struct{}), make(chan struct{})
			first := serve(t, func(w http.ResponseWriter, r *http.Request) {
				hang(w)
				close(hanging)
				<-r.Context().Done()
				close(dropped)
			})
			second := serve(t, func(w http.ResponseWriter, _ *http.Request) { <-hanging; _, _ = w.Write(large) })
			file, err := client(t, first+" "+second, "TIMEOUT=0", "CACHE_PATH="+sharedTempDir(t)).Source(t.Context(), testID, "/a.c")
			expect(t, file, err, large)
			<-dropped
		})
	}
}

// sharedTempDir is a TempDir in which a cancelled download may still be at work when the test ends.
func sharedTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "debuginfod") //nolint:usetesting // TempDir fails if a file appears while it is removed
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestRetryLimit(t *testing.T) {
	drop := func(http.ResponseWriter) { panic(http.ErrAbortHandler) }
	status := func(code int) func(http.ResponseWriter) { return func(w http.ResponseWriter) { w.WriteHeader(code) } }
	for _, c := range []struct {
		limit    string
		fail     func(http.ResponseWriter) // the first two requests
		requests int32
	}{
		{"", drop, 3}, {"1", drop, 2}, {"0", drop, 1}, {"5", status(503), 3},
		{"5", status(404), 1}, {"5", status(401), 1}, {"5", status(406), 1},
	} {
		var requests atomic.Int32
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= 2 {
				w.Header().Set("Connection", "close")
				c.fail(w)
				return
			}
			_, _ = io.WriteString(w, "text")
		})
		file, err := client(t, url+" "+url+"/", "RETRY_LIMIT="+c.limit).Source(t.Context(), testID, "/a.c")
		if file.Close(); requests.Load() != c.requests || (err == nil) != (c.requests == 3) {
			t.Errorf("limit %q: %v after %d requests, want %d", c.limit, err, requests.Load(), c.requests)
		}
	}
}

func TestHeadersFile(t *testing.T) {
	var mu sync.Mutex
	var seen http.Header
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if seen = r.Header; r.Header.Get("Authorization") != "Bearer a:b" {
			http.NotFound(w, r)
		}
		_, _ = io.WriteString(w, "text")
	})
	path := t.TempDir() + "/headers"
	c := client(t, url, "HEADERS_FILE="+path, "MAXSIZE=5000")
	if _, err := c.Source(t.Context(), testID, "/a.c"); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "HEADERS_FILE") {
		t.Errorf("with no file: %v", err)
	}
	write(t, path, []byte("\nBearer secret\n"))
	if _, err := c.Source(t.Context(), testID, "/a.c"); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "secret") {
		t.Errorf("with a bad line: %v", err)
	}
	write(t, path, []byte("\ufeffAuthorization: Bearer a:b\r\n \r\nno colon\nuser-agent:mine"))
	file, err := c.Source(t.Context(), testID, "/a.c")
	expect(t, file, err, []byte("text"))
	mu.Lock()
	defer mu.Unlock()
	if seen.Get("User-Agent") != "mine" || seen.Get("X-Debuginfod-Maxsize") != "5000" {
		t.Errorf("the server got %v", seen)
	}
}

func TestFileURLs(t *testing.T) {
	good, dir := debugFile(t, testID), t.TempDir()
	write(t, dir+"/a b/buildid/"+testID+"/debuginfo", good)
	write(t, dir+"/a b/buildid/"+testID+"/source/src/c++ #1.c", []byte("text"))
	for _, prefix := range []string{"file://", "file://localhost", "file:"} {
		c := client(t, prefix+dir+"/a%20b/")
		file, err := c.Debuginfo(t.Context(), testID)
		expect(t, file, err, good)
		file, err = c.Source(t.Context(), testID, "/src/c++ #1.c")
		expect(t, file, err, []byte("text"))
		if _, err := c.Debuginfo(t.Context(), otherID); !errors.Is(err, ErrNotFound) {
			t.Errorf("an unknown build: %v", err)
		}
	}
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "file://"+dir+"/a%20b"+r.URL.Path, http.StatusFound)
	})
	for complaint, url := range map[string]string{"absolute path": "file://relative", "unsupported protocol": redirecting} {
		if _, err := client(t, url).Debuginfo(t.Context(), testID); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("want %q, got %v", complaint, err)
		}
	}
}
