package capture

import (
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// kernel is a code.Capturer for one process.
type kernel struct {
	known    map[uint64]bool
	attached int
	err      error
}

func (k *kernel) Attach(code.Target, *code.Walker, []byte) code.Attachment {
	k.attached++
	k.Forget()
	return k
}

func (*kernel) Enable(bool)          {}
func (k *kernel) Err() error         { return k.err }
func (k *kernel) Remember(id uint64) { k.known[id] = true }
func (k *kernel) Forget()            { k.known = map[uint64]bool{} }
func (k *kernel) Close()             { k.attached-- }

func baseOf(k *kernel, probe func() error) *Base {
	return NewBase(&Runtime{Name: "toy", Source: "toys", Probe: func(*remote.Memory, []code.Mapping) (Found, error) {
		return Found{Version: "1"}, probe()
	}}, code.Target{Capturer: k})
}

func TestAStartingProcessIsProbedAgain(t *testing.T) {
	k, failure := new(kernel), errors.New("not loaded")
	b := baseOf(k, func() error { return failure })
	if _, again := b.Refresh(code.MappingList{}, false); again == 0 || b.Status().Hint != "" {
		t.Errorf("a first failure gave %+v, and another try after %v", b.Status(), again)
	}
	tries := 0
	for again := time.Duration(1); again != 0; tries++ {
		b.retryAt = time.Time{}
		_, again = b.Refresh(code.MappingList{}, false)
	}
	if status := b.Status(); tries != retries+1 || status.Hint != "not loaded" || len(status.Problems) != 1 {
		t.Errorf("%d more tries gave %+v", tries, status)
	}
	failure = nil
	b.Refresh(code.MappingList{{Path: "/libtoy.so"}}, false)
	if status := b.Status(); k.attached != 1 || status.Source != "toys" || status.Hint != "" || len(status.Problems) != 0 {
		t.Errorf("a new mapping gave %+v", status)
	}
	if k.err = errors.New("it is off"); b.Status().Source != "" || !strings.HasSuffix(b.Status().Hint, "it is off") {
		t.Errorf("without BPF the status is %+v", b.Status())
	}
	if b.Close(); k.attached != 0 {
		t.Error("the walker is still attached")
	}
}

func TestAnUnknownVersionIsNotWalked(t *testing.T) {
	k := new(kernel)
	b := baseOf(k, func() error { return &UnsupportedError{Found{Version: "9"}, "too new"} })
	if _, again := b.Refresh(code.MappingList{}, false); again != 0 || k.attached != 0 || b.Status().Version != "9" || b.Status().Problems[0] != "too new" {
		t.Errorf("got %+v", b.Status())
	}
}

func TestAnExecIsAnotherProgram(t *testing.T) {
	cmd := exec.Command("sh", "-c", "echo; read line; exec sh -c 'echo; read line'")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), cmd.Wait() }()
	awaitLine := func() {
		if _, err := output.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	b := baseOf(new(kernel), func() error { return nil })
	b.Memory = remote.Of(cmd.Process.Pid)
	awaitLine()
	unprobed := b.StillRuns()
	b.Refresh(code.MappingList{}, false)
	probed := b.StillRuns()
	if _, err := input.Write([]byte("\n")); err != nil {
		t.Fatal(err)
	}
	if awaitLine(); unprobed || !probed || b.StillRuns() {
		t.Errorf("StillRuns is %v before the probe, %v after it, and %v after an exec", unprobed, probed, b.StillRuns())
	}
}

func TestWhatTheWalkerLeavesOutIsInTheCache(t *testing.T) {
	for seed := range uint64(10) {
		k, random := new(kernel), rand.New(rand.NewPCG(seed, 0))
		b := baseOf(k, func() error { return nil })
		b.Refresh(code.MappingList{}, false)
		cache := NewCache[uint64](b)
		type sample struct {
			id        uint64
			described bool
		}
		var inRing []sample
		for range 20_000 {
			id := random.Uint64N(1 + random.Uint64N(3000))
			if inRing = append(inRing, sample{id, !k.known[id]}); len(inRing) < 50 && random.IntN(20) > 0 {
				continue
			}
			for _, s := range inRing {
				if s.described {
					cache.Put(s.id, &s.id, 10<<10, true)
				}
				if got := cache.Get(s.id); got == nil || *got != s.id || cache.Bytes() > 3*generationBytes {
					t.Fatalf("seed %d: id %d gave %v, with %d bytes held", seed, s.id, got, cache.Bytes())
				}
			}
			inRing = nil
		}
	}
}

func TestTrimKeepsWhatWaitingSamplesNeed(t *testing.T) {
	k := new(kernel)
	b := baseOf(k, func() error { return nil })
	b.Refresh(code.MappingList{}, false)
	cache := NewCache[uint64](b)
	hot, cold := new(uint64), new(uint64)
	cache.Put(1, hot, 100, true)
	cache.Put(2, cold, 900, true)
	before := code.Now()
	cache.Trim(500, before)
	cache.Trim(500, before)
	if k.known[1] || cache.Get(2) != cold {
		t.Fatal("want all described anew, and all kept for the samples that were taken before")
	}
	cache.Put(1, cache.Get(1), 100, true)
	if cache.Trim(500, code.Now()+walkTime); cache.Get(1) != hot || cache.Get(2) != nil || cache.Bytes() != 100 || !k.known[1] {
		t.Errorf("%d bytes are left, want only what was described again", cache.Bytes())
	}
}

func FuzzEntries(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x03\x00\x00\x00abc\x00\x00\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, walked []byte) {
		total := 0
		for _, entry := range Entries(walked) {
			total += 8 + len(entry)
			entry.Word(1)
		}
		if total > len(walked) {
			t.Errorf("%d bytes gave entries of %d", len(walked), total)
		}
	})
}
