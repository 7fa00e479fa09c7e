package main

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func condaNode(version string, extra bool) Release {
	return Release{version, func(t testing.TB) string { return need.Tool(t, "node-"+version, "node") }, extra}
}

var nodes = []Release{
	condaNode("18", false), condaNode("20", true), condaNode("22", true), condaNode("24", true), condaNode("25", true), condaNode("26", false),
}

// shopCase is one process of shop.js. It has said "ready" before the mount.
type shopCase struct {
	name      string
	flags     []string
	workloads string
	before    func(*testing.T, *Child) // the mount; may be nil
	check     func(*testing.T, *Started)
}

// runShop runs the cases one after another under one mount, since most of the time of a mount goes to reading libnode.
func runShop(t *testing.T, node string, cases ...shopCase) {
	cases = slices.Insert(cases, 0, shopCase{name: "started before the mount", workloads: "endless", check: func(t *testing.T, s *Started) {
		defer s.Child.Kill()
		s.Release()
		whole := regexp.MustCompile(`(?m)` + fromShop + `endless;spin`)
		Eventually(t, "libnode has been read", func() bool { return whole.MatchString(s.Read("stacks")) })
	}})
	var started []*Started
	setup := Setup{Options: "hz = 999\nring = '64M'", Config: "memory = '2G'"}
	for _, c := range cases {
		// With one thread to compile and collect, the shares of the process are those of that thread.
		args := slices.Concat([]string{"--single-threaded"}, c.flags, []string{WorkloadPath(t, "jit/shop.js")}, strings.Fields(c.workloads))
		cmd := exec.Command(node, args...)
		cmd.Dir = OpenDir(t)
		input, err := cmd.StdinPipe()
		Must(t, err)
		child := StartChild(t, cmd)
		removeJITFiles(t, child.PID)
		if child.AwaitOutput("ready"); c.before != nil {
			c.before(t, child)
		}
		setup.PIDs = append(setup.PIDs, child.PID)
		started = append(started, &Started{Child: child, Release: func() { _, _ = fmt.Fprintln(input) }})
	}
	m := MountWith(t, setup)
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			started[i].Mount = m
			m.Ctl("reset")
			started[i].JITStatus() // waits until the process has been read
			c.check(t, started[i])
		})
	}
}

// advance runs the workload that has a number, from 1 on, and leaves the process waiting to run the next.
func advance(s *Started, workload int) {
	s.Release()
	s.Child.AwaitOutput(fmt.Sprint("waiting ", workload))
}

// upTo returns the flags that have a release run code in one tier.
func upTo(node, tier string) []string {
	flags := map[string][]string{"interpreted": {"--no-opt", "--no-sparkplug"}, "baseline": {"--no-opt", "--always-sparkplug"}}[tier]
	// Node 18 has no Maglev, and in 24 its code has lines only at its calls.
	if flags != nil && !strings.Contains(node, "node-18") || strings.Contains(node, "node-24") {
		flags = append(flags, "--no-maglev")
	}
	return flags
}

const fromShop = `^_start;.*;Module._compile;\(anonymous\)@shop.js:1;`

func TestNode(t *testing.T) {
	EachRelease(t, nodes, func(t *testing.T, node string) {
		churning := []string{"--expose-gc", "--allow-natives-syntax", "--stress-compaction"}
		cases := []shopCase{
			{name: "among native frames", workloads: "mixed", check: nodeAmongNativeFrames},
			{name: "inlined callers", workloads: "inlined nothing", check: nodeHasInlinedCallers},
			{name: "churn", flags: churning, workloads: "churn", check: func(t *testing.T, s *Started) {
				WantRightNamesUnderChurn(t, s.Finish().Mount)
			}},
			{name: "one worker after another", workloads: "workers", check: nodeTellsWorkersApart},
			{name: "deep", workloads: "deep", check: func(t *testing.T, s *Started) {
				WantDeepStacks(t, s.Finish().Mount, "descend", "spin", 900)
			}},
		}
		for _, tier := range []string{"interpreted", "baseline", "optimized"} {
			cases = append(cases, shopCase{name: tier, flags: upTo(node, tier), workloads: "split calls nothing", check: func(t *testing.T, s *Started) {
				advance(s, 1)
				wantShopSplit(t, s)
				wantShareOf(t, s, "method/tax/tiers", tier, 80)
				if status := s.JITStatus(); status["source"] != "v8" || !strings.Contains(node, "node-"+status["version"][:2]) || status["problem"] != "" {
					t.Errorf("jit/PID/status has %v", status)
				}
				if tier != "optimized" {
					nodeSkipsNoCaller(t, s)
				}
			}})
		}
		flags := append(upTo(node, "optimized"), "--expose-gc", "--allow-natives-syntax")
		runShop(t, node, append(cases, shopCase{name: "without BPF", flags: flags, workloads: "split split churn brief", check: nodeWithoutBPF})...)
	})
}

func wantShareOf(t *testing.T, s *Started, table, row string, percent float64) {
	t.Helper()
	rows := s.Rows(table)
	if t.Logf("%s has %.1f%% of %s", row, Share(rows, row), table); Share(rows, row) < percent {
		t.Errorf("want %v%%:\n%s", percent, rows)
	}
}

func wantShopSplit(t *testing.T, s *Started) {
	t.Helper()
	WantKnownSplit(t, s.Mount, WorkloadPath(t, "jit/shop.js"), [3]string{"total", "tax", "shop.ship"})
	wantOfStacks(t, s.Read("stacks"), `;tax`, fromShop+`split;tax`, 99)
}

// Most of the time of such small functions goes to making and leaving frames.
func nodeSkipsNoCaller(t *testing.T, s *Started) {
	s.Ctl("reset")
	advance(s, 2)
	stacks := s.Read("stacks")
	wantOfStacks(t, stacks, ``, `^[^\[]`, 99) // Node 18 collects in other threads too
	wantOfStacks(t, stacks, `;third`, fromShop+`calls;first;Second;third`, 98)
	wantNoStack(t, stacks, `shop.js:1;(first|Second|third)|calls;(Second|third)|first;third`)
}

func nodeHasInlinedCallers(t *testing.T, s *Started) {
	advance(s, 1)
	wantOfStacks(t, s.Read("stacks"), `digit`, fromShop+`inlined;audit;checksum;digit`, 98)
	wantShareOf(t, s, "methods", "digit", 40)
	script := WorkloadPath(t, "jit/shop.js")
	for method, mark := range map[string]string{"digit": "// in digit", "checksum": "// calls digit", "audit": "// calls checksum"} {
		want := fmt.Sprintf("%s:%d", script, markedLine(t, script, mark))
		if lines := s.Rows("under/digit/from/" + method + "/lines"); lines.Top().Line != want {
			t.Errorf("want %s:\n%s", want, lines)
		}
	}
}

func nodeAmongNativeFrames(t *testing.T, s *Started) {
	advance(s, 1)
	stacks := s.Read("stacks")
	anonymous := fmt.Sprintf(`\(anonymous\)@shop.js:%d;`, markedLine(t, WorkloadPath(t, "jit/shop.js"), "// anonymous"))
	for last, callers := range map[string]string{
		`each;spin`:                           fromShop + `mixed;Builtins_ArrayForEach;`,
		anonymous + `spin`:                    fromShop + `mixed;Builtins_ArrayMap;`,
		`Order;spin`:                          fromShop + `mixed;`,
		`<instance_members_initializer>;spin`: fromShop + `mixed;Order;`,
		`<static_initializer>;spin`:           fromShop + `mixed;`,
		`get price;spin`:                      fromShop + `mixed;`,
		`numbers;spin`:                        fromShop + `mixed;.*Builtins_GeneratorPrototypeNext;`,
		`fetches;spin`:                        `^_start;.*Builtins_RunMicrotasks;.*;`,
		`会计;spin`:                             fromShop + `mixed;`,
		`evaluated;spin`:                      fromShop + `mixed;`,
		`\(regexp\)`:                          fromShop + `mixed;matches;Builtins_RegExp.*;`,
		`deflate\b`:                           fromShop + `mixed;compresses;.*processChunkSync;.*;`,
		`inWorker;spin`:                       `^[^\[].*Worker::Run;.*;\(anonymous\)@shop.js(:1)?;`,
	} {
		wantOfStacks(t, stacks, `;`+last, callers+last, 95)
	}
}

func nodeWithoutBPF(t *testing.T, s *Started) {
	Must(t, s.Try("counters/default/ctl", "set bpf=off"))
	advance(s, 1)
	s.Read("methods") // however late it was, it has now seen shop.js
	s.Ctl("reset")
	advance(s, 2)
	wantShopSplit(t, s)
	advance(s, 3)
	wantNoNameOutOfTurn(t, s)
	wantNote(t, s.Finish().Rows("methods"), "BPF")
}

func wantNoNameOutOfTurn(t *testing.T, s *Started) {
	t.Helper()
	for turn := range churnTurns {
		for _, match := range madeFunction.FindAllStringSubmatch(s.Read(fmt.Sprintf("thread/turn-%d/stacks", turn)), -1) {
			if n, _ := strconv.Atoi(match[1]); n%churnTurns != turn {
				t.Errorf("a sample of turn %d is named %s", turn, match[0])
			}
		}
	}
}

func nodeTellsWorkersApart(t *testing.T, s *Started) {
	wantNoNameOutOfTurn(t, s.Finish())
	for turn := range churnTurns {
		if methods := s.Rows(fmt.Sprintf("thread/turn-%d/methods", turn)); TotalShare(methods, fmt.Sprint("made_", turn)) == 0 {
			t.Errorf("worker %d lacks its function:\n%s", turn, methods)
		}
	}
}

func TestNodeOddCases(t *testing.T) {
	t.Parallel()
	cases := []shopCase{
		{name: "a corrupt function", flags: []string{"--allow-natives-syntax", "--no-opt", "--no-maglev"}, workloads: "victim", check: nodeWithACorruptFunction},
		anotherBuild("an unknown version", "_ZN2v88internal7Version6major_E", "with V8 99."),
		anotherBuild("a patched build", "v8dbg_TaggedSize", "TaggedSize 99"),
	}
	for _, flag := range []string{"--perf-basic-prof", "--perf-prof"} {
		cases = append(cases, shopCase{name: flag, flags: []string{flag, "--interpreted-frames-native-stack"}, workloads: "inlined nothing", check: nodeGivesEachFrameOnce})
	}
	runShop(t, need.Tool(t, "node-26", "node"), cases...)
}

func nodeGivesEachFrameOnce(t *testing.T, s *Started) {
	advance(s, 1)
	wantOfStacks(t, s.Read("stacks"), `digit`, fromShop+`inlined;audit;checksum;digit`, 98)
	wantNoStack(t, s.Read("stacks"), `digit;.*(digit|audit)`)
	if code := s.Finish().Read(fmt.Sprintf("jit/%d/code", s.Child.PID)); s.JITStatus()["source"] != "v8" || !strings.Contains(code, "audit") {
		t.Errorf("want the source v8, and the file's code:\n%v\n%.2000s", s.JITStatus(), code)
	}
}

// overwrite changes a word in the memory of a test's own workload.
func overwrite(t *testing.T, child *Child, address uint64, bytes []byte) {
	t.Helper()
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", child.PID), os.O_WRONLY, 0)
	Must(t, err)
	defer memory.Close()
	_, err = memory.WriteAt(bytes, int64(address))
	Must(t, err)
}

func nodeWithACorruptFunction(t *testing.T, s *Started) {
	advance(s, 1)
	shared, err := strconv.ParseUint(regexp.MustCompile(`shared_info: 0x(\w+)`).FindStringSubmatch(s.Child.Output())[1], 16, 64)
	Must(t, err)
	const scriptField = 40
	overwrite(t, s.Child, shared-1+scriptField, make([]byte, 8))
	advance(s, 2)
	wantOfStacks(t, s.Read("stacks"), `\bspin\b`, fromShop+`\[unknown\];spin`, 95)
	wantNoStack(t, s.Read("stacks"), `(victim|shop.js:1);spin`)
	if problem := s.JITStatus()["problem"]; !strings.Contains(problem, "corrupt") {
		t.Errorf("the problem is %q", problem)
	}
}

// variableOf returns the address of one that a process's libnode exports.
func variableOf(t *testing.T, child *Child, name string) uint64 {
	t.Helper()
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", child.PID))
	Must(t, err)
	first := regexp.MustCompile(`(?m)^(\w+)-.* (/\S*/libnode\.so\S*)$`).FindStringSubmatch(string(maps))
	base, err := strconv.ParseUint(first[1], 16, 64)
	Must(t, err)
	file, err := elf.Open(first[2])
	Must(t, err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	Must(t, err)
	return base + symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
}

func anotherBuild(name, variable, reason string) shopCase {
	before := func(t *testing.T, child *Child) {
		overwrite(t, child, variableOf(t, child, variable), binary.LittleEndian.AppendUint32(nil, 99))
	}
	return shopCase{name: name, workloads: "deep", before: before, check: func(t *testing.T, s *Started) {
		if status := s.Finish().JITStatus(); status["source"] != "none" || !strings.Contains(status["problem"], reason) {
			t.Errorf("jit/PID/status has %v", status)
		}
		if methods := s.Rows("methods"); TotalShare(methods, "spin") > 0 || TotalShare(methods, "[unknown]") < 50 {
			t.Errorf("want [unknown]:\n%s", methods)
		}
	}}
}
