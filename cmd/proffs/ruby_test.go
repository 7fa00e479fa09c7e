package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func condaRuby(version string, extra bool) Release {
	return Release{version, func(t testing.TB) string { return need.Tool(t, "ruby-"+version, "ruby") }, extra}
}

var rubies = []Release{
	{"Debian's stripped 3.1", func(t testing.TB) string { return need.Program(t, "/usr/bin/ruby3.1") }, false},
	condaRuby("3.1", true), condaRuby("3.2", true), condaRuby("3.3", true), condaRuby("3.4", true), condaRuby("4.0", false),
	{"Debian's 3.1, embedded", func(t testing.TB) string {
		need.Program(t, "/usr/bin/ruby3.1")
		return BuildWorkload(t, "gcc", "native/embeds_ruby.c", "-fno-pie", "-no-pie", "-Wl,--no-as-needed", "-l:libruby-3.1.so.3.1")
	}, true},
}

const fromRubyMain = `^_start;.*;<main>@shop.rb;`

func TestRubySplit(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		script := WorkloadPath(t, "jit/shop.rb")
		s := StartThenMount(t, "", ruby, script, "split").Finish()
		WantKnownSplit(t, s.Mount, script, [3]string{"Cart#total", "Cart.load", "Shipping#ship"})
		wantOfStacks(t, s.Read("stacks"), `Cart#total`, fromRubyMain+`Object#split;Integer#times;block in Object#split;Cart#total`, 99)
		if status := s.JITStatus(); status["source"] != "ruby" || strings.Count(status["version"], ".") != 2 || status["problem"] != "" {
			t.Errorf("jit/PID/status has %v", status)
		}
	})
}

// yjit makes YJIT compile each method at its first call.
var yjit = []string{"--yjit", "--yjit-call-threshold=1"}

// rubiesWithYJIT lacks conda-forge's 3.2, which is built without it.
var rubiesWithYJIT = slices.DeleteFunc(slices.Clone(rubies), func(r Release) bool { return r.Name == "3.2" })

func rubyCommand(t *testing.T, ruby, workload string, flags ...string) []string {
	return slices.Concat([]string{ruby}, flags, []string{WorkloadPath(t, "jit/shop.rb"), workload})
}

func runRuby(t *testing.T, ruby, workload string, flags ...string) *Started {
	s := StartThenMount(t, "", rubyCommand(t, ruby, workload, flags...)...).Finish()
	if problem := s.JITStatus()["problem"]; problem != "" {
		t.Errorf("jit/PID/status has the problem %q", problem)
	}
	return s
}

func wantYJITSplit(t *testing.T, s *Started) {
	t.Helper()
	methods, stacks := s.Rows("methods"), s.Read("stacks")
	for method, want := range map[string]float64{"Cart#total": 60, "Cart.load": 30, "Shipping#ship": 10} {
		got := TotalShare(methods, method)
		if t.Logf("%s has %.1f%%", method, got); math.Abs(got-want) > 3 {
			t.Errorf("want %v%%:\n%s", want, methods)
		}
	}
	wantOfStacks(t, stacks, ``, fromRubyMain+`Object#split;Integer#times;block in Object#split;(Cart|Shipping)[#.]\w+(;Object#clock.*|;[^#]*)?$`, 99)
	if tiers := s.Read("tiers"); !regexp.MustCompile(`(?m)^ *\d+ +[89]\d\.\d+ +optimized`).MatchString(tiers) {
		t.Errorf("want most samples in optimized code:\n%s", tiers)
	}
}

func TestRubySplitWithYJIT(t *testing.T) {
	EachRelease(t, rubiesWithYJIT, func(t *testing.T, ruby string) { wantYJITSplit(t, runRuby(t, ruby, "split", yjit...)) })
}

func TestRubyWithAPerfMap(t *testing.T) {
	t.Parallel()
	s := runRuby(t, need.Tool(t, "ruby-4.0", "ruby"), "split", append(yjit, "--yjit-perf")...)
	Must(t, os.Remove(fmt.Sprintf("/tmp/perf-%d.map", s.Child.PID)))
	wantYJITSplit(t, s)
	wantNoStack(t, s.Read("stacks"), `\[JIT\]|@/`)
}

func TestRubyWithZJIT(t *testing.T) {
	t.Parallel()
	wantRubyAmongNativeFrames(t, runRuby(t, need.Tool(t, "ruby-4.0", "ruby"), "mixed", "--zjit", "--zjit-call-threshold=1").Read("stacks"))
}

func TestRubyUnderChurn(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) { WantRightNamesUnderChurn(t, runRuby(t, ruby, "churn").Mount) })
}

func TestRubyLinesUnderChurn(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		s := runRuby(t, ruby, "evals")
		for turn := range churnTurns {
			lines := s.Read(fmt.Sprintf("thread/turn-%d/lines", turn))
			if files := regexp.MustCompile(`turn_\d\.rb:1`).FindAllString(lines, -1); !slices.Equal(files, []string{fmt.Sprintf("turn_%d.rb:1", turn)}) {
				t.Errorf("turn %d has the files %v:\n%s", turn, files, lines)
			}
		}
	})
}

func TestRubyWhileCompacting(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		stacks := runRuby(t, ruby, "compaction").Read("stacks")
		const right = `<main>@shop.rb;Object#compaction;Object#compacts;moved;Object#compacts;moved;Object#compacts;GC.compact;`
		wantOfStacks(t, stacks, `GC.compact;`, `^_start;.*;`+right, 80)
		// The pages that Ruby is emptying cannot be read.
		rightOrMarked := regexp.MustCompile(`[^;]+`).ReplaceAllString(right, `($0|\[unknown\])`)
		wantOfStacks(t, stacks, `GC.compact;`, rightOrMarked, 100)
	})
}

func TestRubyDeep(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		s := mountRoomy(t, rubyCommand(t, ruby, "deep")...).Finish()
		WantDeepStacks(t, s.Mount, "Object#descend", "Object#descended", 900)
		WantDeepStacks(t, s.Mount, "Object#nest", "Object#nested", 70)
	})
}

func TestRubyLinesOfALongMethod(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		lines := runRuby(t, ruby, "long").Read("method/Object#long_method/lines")
		for _, line := range []string{"3", "30", "700", "1999"} {
			if !regexp.MustCompile(`(?m)^ *\d+ +[123]\d\.\d+ .*long.rb:` + line + `\b`).MatchString(lines) {
				t.Errorf("want about a quarter of the samples at line %s:\n%s", line, lines)
			}
		}
	})
}

func wantRubyAmongNativeFrames(t *testing.T, stacks string) {
	t.Helper()
	const fromMain = fromRubyMain + `Object#mixed;`
	for among, want := range map[string]string{
		`each_item;.*spin`:   fromMain + `Cart#each_item;Array#each;block in Cart#each_item;Kernel#then;block \(2 levels\) in Cart#each_item;Object#spin`,
		`#inflated;`:         fromMain + `Zlib::Inflate#inflate;.+;rb_yield;block in Object#mixed;Object#inflated;Object#spin`,
		`#rescues;.*spin`:    fromMain + `Object#rescues;rescue in Object#rescues;Object#spin`,
		`#initialize;.*spin`: fromMain + `(Class#new;)?Shop::Order#initialize;Object#spin`,
		`会计;`:                fromMain + `Shop::Order#会计;Object#spin`,
		`#in_child;`:         fromMain + `Kernel#fork;block in Object#mixed;Object#in_child;Object#spin`,
		`#in_fiber;`:         `^([^\[]|\[unknown)[^#]*;block in Object#mixed;Object#in_fiber;Object#spin`,
		`#in_ractor;`:        `^([^\[]|\[unknown)[^#]*;block in Object#mixed;Object#in_ractor;Object#spin`,
		`;deflate[; ]`:       `^([^\[]|\[unknown)[^#]*;block in Object#mixed;Object#compresses;Zlib::Deflate.deflate;.*;rb_nogvl;.*deflate`,
	} {
		wantOfStacks(t, stacks, among, want, 97)
	}
}

func TestRubyAmongNativeFrames(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		wantRubyAmongNativeFrames(t, runRuby(t, ruby, "mixed").Read("stacks"))
	})
}

func TestRubyAmongNativeFramesWithYJIT(t *testing.T) {
	EachRelease(t, rubiesWithYJIT, func(t *testing.T, ruby string) {
		wantRubyAmongNativeFrames(t, runRuby(t, ruby, "mixed", yjit...).Read("stacks"))
	})
}

func TestRubyEnteringAndLeavingBlocks(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		stacks := runRuby(t, ruby, "yields").Read("stacks")
		wantOfStacks(t, stacks, `block in`, fromRubyMain+`Object#yields;(Enumerable#each_with_index;Array#each|Array#initialize);block in Object#yields`, 99)
		wantOfStacks(t, stacks, ``, `^_start;`, 99)
	})
}

func TestRubyMethodsInCKeepTheirClass(t *testing.T) {
	EachRelease(t, rubies, func(t *testing.T, ruby string) {
		calls := regexp.MustCompile(`(Row\d+)\.(?:new|\[\]);(Row\d+)#initialize`).FindAllStringSubmatch(runRuby(t, ruby, "structs").Read("stacks"), -1)
		if len(calls) < 100 {
			t.Errorf("only %d calls were sampled", len(calls))
		}
		for _, call := range calls {
			if call[1] != call[2] {
				t.Errorf("a method has another's class: %s", call[0])
			}
		}
	})
}

func TestRubyWithBlocksNestedTooDeeply(t *testing.T) {
	t.Parallel()
	s := StartThenMount(t, "hz = 199", rubyCommand(t, need.Program(t, "/usr/bin/ruby3.1"), "nested_blocks")...).Finish()
	wantOfStacks(t, s.Read("stacks"), `#spin`, `^\[truncated\];.*levels\) in Object#blocks;Object#spin`, 100)
}

func TestRubyInOtherEvents(t *testing.T) {
	t.Parallel()
	s := StartThenMount(t, "", rubyCommand(t, need.Tool(t, "ruby-4.0", "ruby"), "events")...)
	s.Ctl("new w wait pid=%d", s.Child.PID)
	s.Ctl("new o syscalls:sys_enter_openat pid=%d", s.Child.PID)
	s.Finish()
	if waited := s.Int("counters/w/under/Kernel#sleep/samples"); waited < 190 {
		t.Errorf("it slept for %d ms, want 200:\n%s", waited, s.Read("counters/w/stacks"))
	}
	if opened := s.Int("counters/o/under/Object#opens/samples"); opened != 20 {
		t.Errorf("it opened %d files, want 20:\n%s", opened, s.Read("counters/o/stacks"))
	}
}

func TestRubyWithACorruptFrame(t *testing.T) {
	t.Parallel()
	s := StartThenMount(t, "", rubyCommand(t, need.Tool(t, "ruby-4.0", "ruby"), "corrupt")...).Finish()
	wantOfStacks(t, s.Read("stacks"), `#spin`, `^\[truncated\];\[unknown\];Object#spin`, 100)
	if problem := s.JITStatus()["problem"]; !strings.Contains(problem, "corrupt") {
		t.Errorf("the problem is %q", problem)
	}
}

func TestRubyNeedsBPF(t *testing.T) {
	t.Parallel()
	methods := StartThenMount(t, "bpf = 'off'", rubyCommand(t, need.Tool(t, "ruby-4.0", "ruby"), "yields")...).Finish().Rows("methods")
	wantNote(t, methods, "ruby's functions are read with BPF, but the counter has bpf=off")
	if TotalShare(methods, "Object#yields") > 0 || TotalShare(methods, "vm_exec_core") < 90 {
		t.Errorf("want only native frames:\n%s", methods)
	}
}

// patchedRuby copies Debian's Ruby with another version in its library, and returns the command that runs the copy.
func patchedRuby(t *testing.T, version string) []string {
	t.Helper()
	ruby := need.Program(t, "/usr/bin/ruby3.1")
	const library = "/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1"
	contents, err := os.ReadFile(library)
	Must(t, err)
	dir := OpenDir(t)
	contents = bytes.ReplaceAll(contents, []byte("3.1.2\x00"), []byte(version+"\x00"))
	Must(t, os.WriteFile(filepath.Join(dir, filepath.Base(library)), contents, 0o644))
	return append([]string{"env", "LD_LIBRARY_PATH=" + dir}, rubyCommand(t, ruby, "yields", "--disable-gems")...)
}

func TestRubyThatIsNotKnown(t *testing.T) {
	t.Parallel()
	for version, reason := range map[string]string{"9.9.9": "and this is 9.9.9", "3.3.0": "patched build"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := StartThenMount(t, "", patchedRuby(t, version)...)
			Eventually(t, "the reason", func() bool { return strings.Contains(s.JITStatus()["problem"], reason) })
			methods := s.Finish().Rows("methods")
			wantNote(t, methods, reason)
			if s.JITStatus()["source"] != "none" || TotalShare(methods, "rb_vm_exec") < 90 || strings.Contains(methods.String(), "[jit]") {
				t.Errorf("want only native frames:\n%s", methods)
			}
		})
	}
}
