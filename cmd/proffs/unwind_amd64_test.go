package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// needLibrary requires that a compiler can find a file, such as a library to link.
func needLibrary(t *testing.T, file string, command ...string) {
	t.Helper()
	path, _ := exec.Command(need.Program(t, command[0]), append(command[1:], "-print-file-name="+file)...).Output()
	need.That(t, strings.HasPrefix(string(path), "/"), file+" for "+strings.Join(command, " "))
}

// wantCallers checks that nearly all stacks with a frame that matches inner are whole, and that none of the others
// has wrong callers without a mark.
func wantCallers(t *testing.T, stacks, inner, whole string, percent float64) {
	t.Helper()
	var with strings.Builder
	hasInner, isWhole := regexp.MustCompile(inner), regexp.MustCompile(whole)
	for line := range strings.Lines(stacks) {
		if !hasInner.MatchString(line) {
			continue
		}
		if with.WriteString(line); !isWhole.MatchString(line) && !strings.HasPrefix(line, "[truncated];") {
			t.Errorf("a false stack: %s", line)
		}
	}
	if share := stackShare(t, stacks, inner); share < 30 {
		t.Fatalf("only %.1f%% of the stacks have %s\n%s", share, inner, stacks)
	}
	if share := stackShare(t, with.String(), whole); share < percent {
		t.Errorf("%.1f%% of the stacks with %s match %s\n%s", share, inner, whole, stacks)
	}
}

func TestAssemblyWithNoTableKeepsItsCaller(t *testing.T) {
	t.Parallel()
	needLibrary(t, "libgmp.so", "gcc")
	program := buildC(t, "bare.c", "-fno-omit-frame-pointer", "-DGMP", "-lgmp")
	wantCallers(t, RunSaved(t, 0, "--", program, "assembly").Read("stacks"),
		`pushes|keeps_no_frame`, `^_start;.*;main;calls_assembly;(pushes|keeps_no_frame)\b`, 100)
	wantCallers(t, RunSaved(t, 0, "--", program, "gmp").Read("stacks"),
		`__gmpn_(mul_basecase|toom22_mul)`, `^_start;.*;main;multiplies;(__gmpz_mul;__gmpn_mul|__gmpz_ui_pow_ui);`, 99)
}

func TestMuslStacksAreWhole(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-O2", "-O2 -static"} {
		t.Run(flags, func(t *testing.T) {
			program := BuildWorkload(t, "musl-gcc", "native/bare.c", strings.Fields(flags)...)
			for mode, want := range map[string]string{
				"libc":   `^_start;[^;]+;main;uses_libc\b`,
				"thread": `^(__clone|\[unknown\]);(start|\[unknown\]);worker;uses_libc\b`,
			} {
				stacks := RunSaved(t, 0, "--", program, mode).Read("stacks")
				wantCallers(t, stacks, `uses_libc`, want, 99)
				if share := stackShare(t, stacks, `^\[truncated\]`); share > 2 {
					t.Errorf("%.1f%% are truncated\n%s", share, stacks)
				}
			}
		})
	}
}

func TestOpenSSLStacksAreWhole(t *testing.T) {
	t.Parallel()
	openssl := need.Program(t, "openssl")
	const withoutSHA = "OPENSSL_ia32cap=:~0x20000000" // so that SHA-256 takes the code that keeps its frame's address in the red zone
	for _, algorithm := range []string{"sha256", "-evp aes-128-gcm", "rsa2048"} {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			command := []string{"--", "env", withoutSHA, openssl, "speed", "-elapsed", "-seconds", "1", "-bytes", "1024"}
			stacks := RunSaved(t, 0, append(command, strings.Fields(algorithm)...)...).Read("image/libcrypto.so.3/stacks")
			if share := stackShare(t, stacks, `^\[truncated\]`); share > 1 {
				t.Errorf("%.1f%% are truncated\n%s", share, stacks)
			}
		})
	}
}

func TestAFibersEntryIsARoot(t *testing.T) {
	t.Parallel()
	needLibrary(t, "libboost_context.so", "g++")
	program := BuildWorkload(t, "g++", "native/fibers.cc", "-O2", "-fno-omit-frame-pointer", "-lboost_context")
	wantCallers(t, RunSaved(t, 0, "--", program).Read("stacks"), `yields|jump_fcontext`,
		`^(_start;.*;main;schedules|make_fcontext;.*fiber_entry.*;fiber_main);yields\b`, 85)
}

func TestAHandlerOnAnAlternateStack(t *testing.T) {
	t.Parallel()
	t.Run("goes on by frame pointers", func(t *testing.T) {
		stacks := RunSaved(t, 0, "--", buildC(t, "bare.c", "-fno-omit-frame-pointer"), "altstack").Read("stacks")
		wantStacks(t, stacks, `;main;faults;__restore_rt;handler`)
	})
	t.Run("or says why not", func(t *testing.T) {
		session := RunSaved(t, 0, "--", buildC(t, "bare.c", "-fomit-frame-pointer"), "altstack")
		wantStacks(t, session.Read("stacks"), `^\[truncated\];\[unknown\];faults;__restore_rt;handler`)
		if methods := session.Read("methods"); !strings.Contains(methods, "sigaltstack") {
			t.Errorf("want a note on sigaltstack\n%s", methods)
		}
	})
}

func Test32BitPrograms(t *testing.T) {
	t.Parallel()
	needLibrary(t, "../lib32/libc.so", "gcc", "-m32")
	for _, flags := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer -fno-asynchronous-unwind-tables"} {
		t.Run(flags, func(t *testing.T) {
			program := buildC(t, "bare.c", append(strings.Fields(flags), "-m32")...)
			need.That(t, exec.Command(program, "nothing").Run() == nil, "a kernel that runs 32-bit programs")
			session := RunSaved(t, 0, "--", program, "clock")
			wantCallers(t, session.Read("stacks"), `clock_gettime`, `^_start;.*;main;reads_clock;`, 99)
			if images := session.Rows("images"); Share(images, "[vdso]") == 0 {
				t.Errorf("want samples in the vdso\n%s", images)
			}
			wantCallers(t, RunSaved(t, 0, "--", program, "libc").Read("stacks"), `uses_libc`, `^_start;.*;main;uses_libc\b`, 99)
		})
	}
}
