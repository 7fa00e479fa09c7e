package jit

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/jit/internal/procfile"
	"github.com/proffs/proffs/testdata/need"
)

func TestMapLineForms(t *testing.T) {
	r := newRig(t)
	r.append(r.mapPath, "\ufeff1000 10 plain\n0x2000 10 one prefix\n0X3000 0x10 both\r\n\n"+
		"0000000000004000 00000010 padded  name \n \t5A00\t 1F\ttabs\n6000 0 empty\n")
	r.refresh()
	want := []Region{
		{Address: 0x1000, Size: 16, Method: "plain"}, {Address: 0x2000, Size: 16, Method: "one prefix"},
		{Address: 0x3000, Size: 16, Method: "both"}, {Address: 0x4000, Size: 16, Method: "padded  name"},
		{Address: 0x5a00, Size: 31, Method: "tabs"},
	}
	if diff := cmp.Diff(want, r.Code()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(Report{Runtime: "unknown", Source: "perfmap", Regions: 5}, r.Report()); diff != "" {
		t.Error(diff)
	}
	r.want(0x100f, Now(), "plain")
	r.want(0x1010, Now(), "[unknown]")
}

func TestMapReuse(t *testing.T) {
	r := newRig(t)
	r.append(r.mapPath, "1000 100 A\n")
	r.refresh()
	early := Now()
	r.refresh()
	r.append(r.mapPath, "1080 100 B\n")
	unordered := Now()
	r.refresh()
	r.want(0x1090, early, "A")
	r.want(0x1090, Now(), "B")
	r.want(0x1010, Now(), "A")
	r.want(0x1170, early, "[unknown]") // the map is prompt, so what ran there then was not B
	r.want(0x1170, unordered, "B")
	r.want(0x1090, unordered, "[ambiguous]")
	if report := r.Report(); report.Regions != 2 || report.Reused != 1 || report.Ambiguous != 1 {
		t.Errorf("report %+v", report)
	}
}

func TestMapTimesNarrowTheBounds(t *testing.T) {
	r := newRig(t)
	pause := 2 * time.Duration(procfile.TimestampLag())
	r.append(r.mapPath, "1000 100 A\n")
	r.refresh()
	before := Now()
	time.Sleep(pause)
	r.append(r.mapPath, "1000 100 B\n")
	time.Sleep(pause)
	after := Now()
	r.refresh()
	r.want(0x1000, before, "A")
	r.want(0x1000, after, "B")
}

func TestMapThatWasThereBefore(t *testing.T) {
	r := newRig(t)
	r.append(r.mapPath, "1000 100 A\n")
	between := Now()
	r.append(r.mapPath, "1000 100 B\n")
	time.Sleep(2 * time.Duration(procfile.TimestampLag()))
	sampled := Now()
	r.refresh()
	r.want(0x1000, between, "[ambiguous]")
	r.want(0x1000, sampled, "B")
}

// A writer and a sampler take turns at random. No sample may get a name other than that of the code at its time.
func TestMapIsNeverWrong(t *testing.T) {
	for seed := range uint64(8) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		type sample struct {
			addr   uint64
			time   Time
			method string
		}
		var samples []sample
		truth := map[uint64]string{}
		for i := range 600 {
			switch addr := 1 + random.Uint64N(24); random.IntN(6) {
			case 0:
				size, method := 1+random.Uint64N(6), fmt.Sprint("f", i)
				r.append(r.mapPath, fmt.Sprintf("%x %x %s\n", addr, size, method))
				for offset := range size {
					truth[addr+offset] = method
				}
			case 1, 2:
				r.refresh()
			default:
				if method, ok := truth[addr]; ok {
					samples = append(samples, sample{addr, Now(), method})
				}
			}
		}
		r.exit()
		named := 0
		for _, s := range samples {
			name := r.step(s.addr, s.time).Name
			if got := name.Frames[0].Method; got == s.method {
				named++
			} else if got != "[ambiguous]" {
				t.Fatalf("seed %d: %+v was named %s", seed, s, got)
			}
			var spanned *Name
			for _, span := range r.Names(s.addr, 0, Now()) {
				if span.From <= s.time {
					spanned = span.Name
				}
			}
			if spanned != name {
				t.Fatalf("seed %d: for %+v Names gives %+v, and Step %+v", seed, s, spanned, name)
			}
		}
		if named < len(samples)*2/3 {
			t.Errorf("seed %d: only %d of %d samples are named", seed, named, len(samples))
		}
	}
}

func TestMapRewritten(t *testing.T) {
	for name, text := range map[string]string{
		"same size": "1000 10 new\n", "shorter": "1000 1 new\n", "longer": "1000 10 new\n2000 10 other\n",
	} {
		for _, renamed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " renamed=", renamed), func(t *testing.T) {
				r := newRig(t)
				r.append(r.mapPath, "1000 10 old\n")
				r.refresh()
				early := Now()
				r.refresh()
				if renamed {
					r.append(r.mapPath+".new", text)
					r.must(os.Rename(r.mapPath+".new", r.mapPath))
				} else {
					r.must(os.WriteFile(r.mapPath, []byte(text), 0o644))
				}
				r.refresh()
				r.want(0x1000, early, "old")
				r.want(0x1000, Now(), "new")
			})
		}
	}
}

func TestMapWrittenAtExit(t *testing.T) {
	r := newRig(t)
	r.refresh()
	sampled := Now()
	if !r.step(0x1000, sampled).Provisional {
		t.Error("[unknown] is final while a map may still come")
	}
	r.append(r.mapPath, "1000 10 A\n2000 10 B\n2000 10 C\n3000 10 no newline")
	if !r.exit() {
		t.Error("the map is not reported as late")
	}
	r.want(0x1000, sampled, "A")
	r.want(0x2000, sampled, "[ambiguous]")
	r.want(0x3000, sampled, "no newline")
}

func TestBufferedMap(t *testing.T) {
	r := newRig(t)
	r.append(r.mapPath, "1000 10 A\n2000 10 Be")
	r.refresh()
	sampled := Now()
	r.want(0x2000, sampled, "[unknown]")
	if !r.step(0x1000, sampled).Provisional {
		t.Error("a name is final while lines wait in a buffer")
	}
	r.refresh()
	r.append(r.mapPath, "ta\n1000 10 C\n")
	if !r.refresh() {
		t.Error("the lines are not reported as late")
	}
	r.want(0x2000, sampled, "Beta")
	r.want(0x1000, sampled, "[ambiguous]")
}

func TestStaleMapIsSkippedAndThenFollowed(t *testing.T) {
	for _, flag := range []int{os.O_APPEND, os.O_TRUNC} {
		r := newRig(t)
		r.append(r.mapPath, "1000 10 old\n")
		r.must(os.Chtimes(r.mapPath, time.Time{}, time.Now().Add(-time.Minute)))
		r.refresh()
		r.want(0x1000, Now(), "[unknown]")
		r.wantProblem("none", "stale")
		f, err := os.OpenFile(r.mapPath, os.O_WRONLY|flag, 0)
		r.must(err)
		_, err = f.WriteString("2000 10 fresh\n")
		r.must(err)
		r.must(f.Close())
		r.refresh()
		r.want(0x1000, Now(), "[unknown]")
		r.want(0x2000, Now(), "fresh")
	}
}

func TestBadMaps(t *testing.T) {
	const line = "1000 10 A\n"
	for problem, spoil := range map[string]func(*rig){
		"not a regular file": func(r *rig) { r.must(syscall.Mkfifo(r.mapPath, 0o644)) },
		"symbolic link": func(r *rig) {
			r.append(r.dumpPath, line)
			r.must(os.Symlink(r.dumpPath, r.mapPath))
		},
		"owner is user 65534": func(r *rig) {
			need.Root(r.T)
			r.append(r.mapPath, line)
			r.must(os.Chown(r.mapPath, 65534, 65534))
		},
		"too large": func(r *rig) {
			r.append(r.mapPath, line)
			r.must(os.Truncate(r.mapPath, 1<<36))
		},
		"a line is longer":  func(r *rig) { r.append(r.mapPath, line+strings.Repeat("x", 3<<20)) },
		"most of its lines": func(r *rig) { r.append(r.mapPath, line+strings.Repeat("noise\n", 2000)) },
		"exited before": func(r *rig) {
			r.append(r.mapPath, line)
			r.Process = Watch(Target{PID: PID(r.pid), Start: Now() - Time(5*time.Second)}) // an earlier holder of the PID
		},
	} {
		t.Run(problem, func(t *testing.T) {
			r := newRig(t)
			spoil(r)
			r.refresh()
			r.wantProblem("none", problem)
			r.want(0x1000, Now(), "[unknown]")
			if hint := r.step(0x1000, Now()).Name.Hint; !strings.Contains(hint, problem) {
				t.Errorf("hint %q", hint)
			}
		})
	}
}

func TestBadLinesCostOnlyThemselves(t *testing.T) {
	r := newRig(t)
	r.append(r.mapPath, "1000 10 A\nzz 10 B\nffffffffffffffff 10 wraps\n3000 10\n2000 10 C\n")
	r.refresh()
	r.wantProblem("perfmap", "the first at byte 10")
	r.want(0x2000, Now(), "C")
	if got := r.Report().Regions; got != 2 {
		t.Errorf("%d regions", got)
	}
}

// The process is PID 1, its /tmp is its own, and it writes its map just before that /tmp ceases to exist.
func TestMapInsideNamespaces(t *testing.T) {
	need.Root(t)
	child := exec.Command("sh", "-c", "mount -t tmpfs none /tmp && echo && read go; echo 1000 10 inner >/tmp/perf-1.map")
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	r := &rig{T: t, child: child, maps: []Mapping{{Start: 0x1000, End: 0x2000}}}
	stdin, err := child.StdinPipe()
	r.must(err)
	stdout, err := child.StdoutPipe()
	r.must(err)
	r.must(child.Start())
	defer r.kill()
	_, err = bufio.NewReader(stdout).ReadString('\n')
	r.must(err)
	r.Process = Watch(Target{PID: PID(child.Process.Pid)})
	defer r.Close()
	r.refresh()
	sampled := Now()
	r.must(stdin.Close())
	r.must(child.Wait())
	r.exit()
	r.want(0x1000, sampled, "inner")
}
