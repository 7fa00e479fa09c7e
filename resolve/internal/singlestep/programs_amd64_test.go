package singlestep

import (
	"flag"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

var (
	instructions = flag.Int("instructions", 1_000_000, "how many to judge, over all programs")
	seed         = flag.Uint64("seed", 1, "of what the programs do, and of where signals interrupt them")
)

// A program is one build of a source under testdata. It takes a seed, and how many turns to make if not for ever.
type program struct {
	name       string
	build      string // a command, to which the output's name is added
	strip      bool
	dropTables bool // when it is stripped, even those of a static C library
	env        []string
	// start is the function from whose entry it is stepped. Without one it is stepped from exec to exit.
	start       string
	share       int    // of the instructions, in relation to the others
	interrupted bool   // it has a handler for SIGUSR2
	fiberRoot   string // the function to which a fiber's first returns
	oneStack    bool   // only its first stack is judged, since how often Go's scheduler runs depends on the clock
}

const (
	cSources  = " testdata/work.c testdata/byhand.S -pthread -lm"
	noTables  = " -fno-asynchronous-unwind-tables -fno-unwind-tables"
	keepFP    = " -fno-omit-frame-pointer"
	omitFP    = " -fomit-frame-pointer"
	hardening = " -fstack-protector-strong -fstack-clash-protection -fcf-protection"
)

func programs() []program {
	var all []program
	c := func(name, command string, strip bool) {
		p := program{name: name, build: command + cSources, strip: strip, start: "run", share: 2, interrupted: true}
		if !strip && !strings.HasPrefix(command, "musl") && !strings.Contains(command, "-m32") {
			p.build, p.fiberRoot = p.build+" -DCONTEXTS", "__start_context"
		}
		all = append(all, p)
	}
	for _, compiler := range []string{"gcc", "clang"} {
		for level := range 4 {
			name, command := compiler+"-O"+strconv.Itoa(level), compiler+" -O"+strconv.Itoa(level)
			c(name+"-tables-fp", command+keepFP+" -Wl,-z,lazy", false)
			c(name+"-tables", command+omitFP+" -Wl,-z,now", false)
			c(name+"-fp", command+keepFP+noTables, level%2 == 0)
			c(name+"-bare", command+omitFP+noTables, level%2 == 1)
		}
	}
	c("gcc-Os-bare-stripped", "gcc -Os"+noTables, true)
	c("gcc-hardened-bare-stripped", "gcc -O2"+noTables+hardening, true)
	c("gcc-static", "gcc -O2 -static", false)
	c("clang-lld-bare-stripped", "clang -O2 -fuse-ld=lld -Wl,-z,lazy"+noTables+hardening, true)
	c("i386", "gcc -m32 -O2"+omitFP, false)
	c("i386-fp", "gcc -m32 -O1 -no-pie"+keepFP, false)
	c("i386-bare", "gcc -m32 -O2"+noTables, false)
	c("i386-clang-fp-stripped", "clang -m32 -O2"+keepFP+noTables, true)
	c("musl", "musl-gcc -O2", false)
	c("musl-bare-stripped", "musl-gcc -O2"+noTables, true)
	c("musl-static", "musl-gcc -O1 -static"+keepFP, false)
	c("musl-static-bare-stripped", "musl-gcc -O3 -static"+noTables, true)
	const withoutSHA, withoutAVX2 = "OPENSSL_ia32cap=:~0x20000000", "OPENSSL_ia32cap=~0x200000200000000:0"
	return append(all, []program{
		{name: "glibc-from-exec", build: "gcc -O2" + cSources, share: 12},
		{name: "musl-from-exec", build: "musl-gcc -O2" + cSources, share: 4},
		{name: "musl-static-from-exec", build: "musl-gcc -O2 -static" + cSources, strip: true, share: 2},
		{name: "g++-exceptions", build: "g++ -O2 testdata/throw.cc", start: "run", share: 4},
		{name: "g++-exceptions-fp", build: "g++ -O0 testdata/throw.cc", start: "run", share: 4},
		{name: "clang++-exceptions-static", build: "clang++ -O2 -static testdata/throw.cc" + keepFP, start: "run", share: 4},
		{name: "boost-fibers", build: "g++ -O2 testdata/fibers.cc -lboost_context" + keepFP, start: "run", share: 1, fiberRoot: "make_fcontext"},
		{name: "gmp", build: "gcc -O2 testdata/gmp.c -lgmp" + keepFP, start: "run", share: 4},
		{name: "openssl", build: "gcc -O2 testdata/crypto.c -lcrypto", start: "run", share: 4},
		{name: "openssl-without-sha", build: "gcc -O2 testdata/crypto.c -lcrypto", env: []string{withoutSHA}, start: "run", share: 4},
		{name: "openssl-without-avx2", build: "gcc -O2 testdata/crypto.c -lcrypto", env: []string{withoutAVX2}, start: "run", share: 4},
		{name: "rust", build: "rustc -O testdata/work.rs", start: "run", share: 4},
		{name: "go", build: "go build -C testdata/goprogram", env: []string{"GODEBUG=asyncpreemptoff=1"}, start: "main.run", share: 4, oneStack: true},
	}...)
}

// compile returns the file to run, and one that has its symbols.
func (p *program) compile(t *testing.T) (path, withSymbols string) {
	command := strings.Fields(p.build)
	need.Programs(t, command[0], "llvm-strip")
	withSymbols = filepath.Join(t.TempDir(), "program")
	if output, err := exec.Command(command[0], append(command[1:], "-o", withSymbols)...).CombinedOutput(); err != nil {
		lacksLibrary := strings.Contains(string(output), "No such file") || strings.Contains(string(output), "cannot find")
		need.That(t, !lacksLibrary, "the libraries of "+p.build)
		t.Fatalf("%s: %v\n%s", p.build, err, output)
	}
	if !p.strip {
		return withSymbols, withSymbols
	}
	path = withSymbols + "-stripped"
	strip := []string{"-o", path, withSymbols}
	if p.dropTables {
		strip = append(strip, "-R", ".eh_frame", "-R", ".eh_frame_hdr")
	}
	if output, err := exec.Command("llvm-strip", strip...).CombinedOutput(); err != nil {
		t.Fatalf("strip: %v\n%s", err, output)
	}
	return path, withSymbols
}

func checkByPtrace(t *testing.T, p *program, random *rand.Rand, instructions int) tally {
	path, withSymbols := p.compile(t)
	args := []string{strconv.Itoa(random.IntN(1 << 30))}
	if p.start == "" {
		args = append(args, "4")
	}
	tracee := startTracee(t, path, p.env, args...)
	if p.start != "" {
		tracee.runTo(p.start, path, withSymbols)
	}
	o := newOracle(tracee, p, random)
	o.run(instructions)
	return o.report()
}

func (o *oracle) report() tally {
	const shown = 4
	for _, site := range slices.Sorted(maps.Keys(o.falseAt))[:min(len(o.falseAt), shown)] {
		o.Errorf("a false stack %s", o.falseAt[site])
	}
	o.Logf("%d instructions, %d signals, %d false, %.2f%% whole%s", o.instructions, o.signals, o.wrong, o.wholePercent(), o.commonestCuts())
	return o.tally
}

func (t tally) wholePercent() float64 { return 100 * float64(t.whole) / float64(t.instructions) }

func TestEveryInstructionHasItsTrueStack(t *testing.T) {
	need.Programs(t, "gcc")
	checkAll(t, programs(), *instructions, 99.5, checkByPtrace)
}

func checkAll(t *testing.T, all []program, instructions int, wholePercent float64, check func(*testing.T, *program, *rand.Rand, int) tally) {
	shares := 0
	for _, p := range all {
		shares += p.share
	}
	var sum tally
	ran := 0
	for i, p := range all {
		t.Run(p.name, func(t *testing.T) {
			one := check(t, &p, rand.New(rand.NewPCG(*seed, uint64(i))), instructions*p.share/shares)
			sum.instructions, sum.whole, sum.wrong = sum.instructions+one.instructions, sum.whole+one.whole, sum.wrong+one.wrong
			if ran++; one.wholePercent() < 90 {
				t.Error("want at least 90% whole in each program")
			}
		})
	}
	t.Logf("in all: %d instructions, %d false, %.3f%% whole", sum.instructions, sum.wrong, sum.wholePercent())
	if ran == len(all) && sum.wholePercent() < wholePercent {
		t.Errorf("want at least %v%% whole", wholePercent)
	}
}
