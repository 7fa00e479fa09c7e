package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func debianPHP(t testing.TB) string { return need.Program(t, "/usr/bin/php8.2") }

func newestPHP(t testing.TB) string { return need.Tool(t, "php-8.5", "php") }

var phps = []Release{{"Debian's stripped 8.2", debianPHP, false}, {"8.5", newestPHP, false}}

var phpSplit = [3]string{`Shop\Cart::total`, `Shop\Cart::tax`, `Shop\Cart::ship`}

const fromPHPMain = `^_start;.*;zend_execute;\{main\}@shop.php;`

// withOpcache takes a value of opcache.jit.
func withOpcache(jit string) []string {
	return []string{"-dopcache.enable_cli=1", "-dopcache.file_update_protection=0", "-dopcache.jit_buffer_size=16M", "-dopcache.jit=" + jit}
}

func phpCommand(t *testing.T, php, workload string, flags ...string) []string {
	t.Helper()
	return slices.Concat([]string{php}, flags, []string{WorkloadPath(t, "jit/shop.php"), workload})
}

func runPHP(t *testing.T, php, workload string, flags ...string) *Started {
	t.Helper()
	return StartThenMount(t, "", phpCommand(t, php, workload, flags...)...).Finish()
}

func TestPHPSplit(t *testing.T) {
	EachRelease(t, phps, func(t *testing.T, php string) {
		s := runPHP(t, php, "split")
		WantKnownSplit(t, s.Mount, WorkloadPath(t, "jit/shop.php"), phpSplit)
		wantOfStacks(t, s.Read("stacks"), `Cart::`, fromPHPMain+`Shop\\split;Shop\\Cart::`, 99)
		version, err := exec.Command(php, "-r", "echo PHP_VERSION;").Output()
		Must(t, err)
		if status := s.JITStatus(); status["source"] != "php" || status["version"] != string(version) || status["problem"] != "" {
			t.Errorf("jit/PID/status of %s has %v", version, status)
		}
	})
}

func TestPHPUnderChurn(t *testing.T) {
	EachRelease(t, phps, func(t *testing.T, php string) { WantRightNamesUnderChurn(t, runPHP(t, php, "churn").Mount) })
}

func TestPHPDeep(t *testing.T) {
	EachRelease(t, phps, func(t *testing.T, php string) {
		WantDeepStacks(t, mountRoomy(t, phpCommand(t, php, "deep")...).Finish().Mount, `Shop\descend`, `Shop\spin`, 900)
	})
}

func wantPHPAmongNativeFrames(t *testing.T, s *Started) {
	t.Helper()
	stacks := s.Read("stacks")
	const fromMain = fromPHPMain + `Shop\\mixed;`
	for among, want := range map[string]string{
		`compares;.*spin`:     fromMain + `usort;.*;zend_insert_sort;.*;Shop\\compares;Shop\\spin`,
		`innermost;.*spin`:    fromMain + `Shop\\numbers;Shop\\delegates;Shop\\innermost;Shop\\spin`,
		`in_fiber;.*spin`:     `^make_fcontext;.*;zend_call_function;Shop\\in_fiber;Shop\\spin`,
		`closure.*spin`:       fromMain + `array_map;\{closure\}@shop.php:\d+;Shop\\spin`,
		`::__call;.*spin`:     fromMain + `array_map;Shop\\orders;Shop\\Order::__call;Shop\\spin`,
		`::__destruct;.*spin`: fromMain + `array_map;.*;zend_objects_destroy_object;.*Shop\\Order::__destruct;Shop\\spin`,
		`@anonymous.*spin`:    fromMain + `class@anonymous\(shop.php:\d+\)::run;Shop\\spin`,
		`'d code;.*spin`:      fromMain + `\{main\}@shop.php\(\d+\) : eval\(\)'d code;Shop\\spin`,
		`会计;.*spin`:           fromMain + `Shop\\会计;Shop\\spin`,
		`in_child;.*spin`:     fromMain + `Shop\\in_child;Shop\\spin`,
		`PHP_MD5Update`:       fromMain + `Shop\\hashes;md5;(zif_md5;)?PHP_MD5Update`,
		`zend_gc_collect`:     fromMain + `Shop\\collects;gc_collect_cycles;`,
		`compiled regex`:      fromMain + `Shop\\matches;preg_match;.*pcre2_jit_match_8;\[compiled regex\]`,
	} {
		wantOfStacks(t, stacks, among, want, 97)
	}
	wantOfStacks(t, stacks, ``, `^[^\[]`, 99)

	script := WorkloadPath(t, "jit/shop.php")
	source, err := os.ReadFile(script)
	Must(t, err)
	before, _, _ := strings.Cut(string(source), "// calls C")
	want := fmt.Sprintf("%s:%d", script, 1+strings.Count(before, "\n"))
	if got := s.Rows(`from/Shop\hashes/lines`).Top().Line; got != want {
		t.Errorf("md5 was called from %s, want %s", got, want)
	}
}

func TestPHPAmongNativeFrames(t *testing.T) {
	EachRelease(t, phps, func(t *testing.T, php string) { wantPHPAmongNativeFrames(t, runPHP(t, php, "mixed")) })
}

func TestPHPWithJIT(t *testing.T) {
	EachRelease(t, phps, func(t *testing.T, php string) {
		t.Run("split", func(t *testing.T) {
			s := runPHP(t, php, "split", withOpcache("tracing")...)
			methods := s.Rows("methods")
			for i, want := range []float64{60, 30, 10} {
				if got := TotalShare(methods, phpSplit[i]); got < want-3 || got > want+3 {
					t.Errorf("want %v%% under %s:\n%s", want, phpSplit[i], methods)
				}
			}
			wantOfStacks(t, s.Read("stacks"), ``, fromPHPMain+`Shop\\split;`, 97)
			if tiers := s.Rows("tiers"); Share(tiers, "optimized") < 25 || Share(tiers, "interpreted") > 5 {
				t.Errorf("want compiled code:\n%s", tiers)
			}
			if line := s.Rows(`method/Shop\Cart::tax/lines`).Top().Line; !strings.HasSuffix(line, "shop.php:0") {
				t.Errorf("compiled code has no lines, but got %s", line)
			}
		})
		t.Run("among native frames", func(t *testing.T) {
			wantPHPAmongNativeFrames(t, runPHP(t, php, "mixed", withOpcache("function")...))
		})
		// It also writes a perf map, whose names must not show.
		t.Run("between functions", func(t *testing.T) {
			s := runPHP(t, php, "busy", append(withOpcache("tracing"), "-dopcache.jit_debug=16")...)
			perfMap := fmt.Sprintf("/tmp/perf-%d.map", s.Child.PID)
			Must(t, os.Remove(perfMap))
			stacks := s.Read("stacks")
			wantOfStacks(t, stacks, ``, fromPHPMain+`Shop\\busy|^make_fcontext;.*;Shop\\bounces`, 92)
			wantOfStacks(t, stacks, ``, `^[^\[]`, 99)
			wantOfStacks(t, stacks, `tiny`, `;Shop\\busy;usort;.*;zend_call_function;Shop\\tiny`, 100)
			wantOfStacks(t, stacks, `counts`, `;Shop\\busy;([^\\]*;)?Shop\\counts`, 100)
			wantNoStack(t, stacks, `TRACE-|JIT\$|busy;.*busy|bounces;.*busy|busy;.*bounces`)
		})
	})
}

// Its worker has opcache, and is replaced on the way.
func TestPHPFPM(t *testing.T) {
	t.Parallel()
	server, client, dir := need.Program(t, "/usr/sbin/php-fpm8.2"), need.Program(t, "cgi-fcgi"), OpenDir(t)
	script, socket, config := dir+"/shop.php", dir+"/socket", dir+"/fpm.conf"
	source, err := os.ReadFile(WorkloadPath(t, "jit/shop.php"))
	Must(t, err)
	Must(t, os.WriteFile(script, source, 0o644))
	Must(t, os.WriteFile(config, fmt.Appendf(nil, "[global]\nerror_log = %s/log\n[shop]\nuser = nobody\ngroup = nogroup\nlisten = %s\n"+
		"pm = static\npm.max_children = 1\npm.max_requests = 3\n", dir, socket), 0o644))
	s := StartThenMount(t, "", slices.Concat([]string{server, "--nodaemonize", "--force-stderr", "--fpm-config", config}, withOpcache("off"))...)
	for range 5 {
		request := exec.Command(client, "-bind", "-connect", socket)
		request.Env = []string{"REQUEST_METHOD=GET", "SCRIPT_FILENAME=" + script}
		if response, err := request.CombinedOutput(); !bytes.Contains(response, []byte("served")) {
			t.Fatalf("%v: %s", err, response)
		}
	}
	WantKnownSplit(t, s.Mount, script, phpSplit)
	wantOfStacks(t, s.Read("stacks"), `Cart::`, fromPHPMain+`Shop\\request;Shop\\Cart::`, 99)
}

func TestPHPWaits(t *testing.T) {
	t.Parallel()
	s := StartThenMount(t, "", phpCommand(t, newestPHP(t), "sleeps")...)
	s.Ctl("new w wait pid=%d", s.Child.PID)
	if waited := s.Finish().Int(`counters/w/under/Shop\sleeps/under/usleep/samples`); waited < 190 {
		t.Errorf("sleeps waited for %d ms, want 200:\n%s", waited, s.Read("counters/w/stacks"))
	}
}

func TestPHPWithACorruptFrame(t *testing.T) {
	t.Parallel()
	s := runPHP(t, debianPHP(t), "corrupt")
	wantOfStacks(t, s.Read("stacks"), `\bspin\b`, `^\[truncated\];\[unknown\];(Shop\\corrupt;){1,2}Shop\\spin`, 100)
	if problem := s.JITStatus()["problem"]; !strings.Contains(problem, "corrupt") {
		t.Errorf("the problem is %q", problem)
	}
}

func wantOnlyNativePHPFrames(t *testing.T, methods Table) {
	t.Helper()
	if TotalShare(methods, `Shop\spin`) > 0 || TotalShare(methods, "execute_ex") < 80 {
		t.Errorf("want only native frames:\n%s", methods)
	}
}

func TestPHPOfAnUnknownVersion(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(debianPHP(t))
	Must(t, err)
	php := filepath.Join(OpenDir(t), "php")
	Must(t, os.WriteFile(php+".new", bytes.ReplaceAll(program, []byte("8.2."), []byte("9.2.")), 0o644))
	Must(t, exec.Command("/usr/bin/install", php+".new", php).Run()) // a file that this process has written may be busy
	s := runPHP(t, php, "deep", "-n")
	const reason = "proffs reads the functions of PHP 8.2 to 8.5, and this is 9.2."
	methods := s.Rows("methods")
	wantOnlyNativePHPFrames(t, methods)
	wantNote(t, methods, reason)
	if status := s.JITStatus(); status["source"] != "none" || !strings.Contains(status["problem"], reason) {
		t.Errorf("jit/PID/status has %v", status)
	}
}

func TestPHPNeedsBPF(t *testing.T) {
	t.Parallel()
	methods := StartThenMount(t, "bpf = 'off'", phpCommand(t, newestPHP(t), "deep")...).Finish().Rows("methods")
	wantOnlyNativePHPFrames(t, methods)
	wantNote(t, methods, "php's functions are read with BPF, but the counter has bpf=off")
}
