package procfile

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

func TestCallsOnAnOpenFileStayOutOfAFilesystemThatHangs(t *testing.T) {
	path := t.TempDir()
	if err := os.WriteFile(path+"/map", []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	dir, err := NewProcess(code.Target{PID: code.PID(os.Getpid())}).OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	file, err := dir.Open("map")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()

	const callers, turns = 40, 8
	var all sync.WaitGroup
	var inside, answered atomic.Int32
	resume := make(chan struct{})
	for range callers {
		all.Go(func() { file.filesystem.CallOrWait(func() { inside.Add(1); <-resume }) })
	}
	for inside.Load() < turns {
		time.Sleep(time.Millisecond)
	}
	for name, works := range map[string]func() bool{
		"ReadAt": func() bool { n, _ := file.ReadAt(make([]byte, 4), 0); return n == 4 },
		"Look":   func() bool { look, _ := file.Snapshot(); return look.Size == 4 },
		"AtRest": func() bool { return file.NoWriteInFlight(Snapshot{Size: 4}) },
	} {
		all.Go(func() {
			if !works() {
				t.Errorf("%s failed once the filesystem answered", name)
			}
			answered.Add(1)
		})
	}
	if _, found := dir.Lookup("map"); found { // it gives up after a second
		t.Error("a lookup was let in")
	}
	if inside.Load() != turns || answered.Load() != 0 {
		t.Errorf("%d calls hang, and %d more were let in", inside.Load(), answered.Load())
	}
	close(resume)
	all.Wait()
}
