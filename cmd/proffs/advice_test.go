package main

// Each test here follows the advice of a note on missing names, and sees it work.

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func wantAdvice(t *testing.T, table Table, advice string) {
	t.Helper()
	if !slices.ContainsFunc(table.Notes, func(note string) bool { return strings.Contains(note, advice) }) {
		t.Errorf("want a note that says %q\n%s", advice, table)
	}
}

// withSymbolsAt returns a copy of an ELF file whose .symtab has another offset and size.
func withSymbolsAt(t *testing.T, path string, offset, size uint64) []byte {
	t.Helper()
	file, err := os.ReadFile(path)
	Must(t, err)
	parsed, err := elf.NewFile(bytes.NewReader(file))
	Must(t, err)
	const headersAt, headerBytes, offsetAt = 40, 64, 24
	header := file[int(binary.LittleEndian.Uint64(file[headersAt:]))+headerBytes*slices.Index(parsed.Sections, parsed.Section(".symtab")):]
	binary.LittleEndian.PutUint64(header[offsetAt:], offset)
	binary.LittleEndian.PutUint64(header[offsetAt+8:], size)
	return file
}

func TestASoundCopyGivesTheNamesThatANotePromises(t *testing.T) {
	t.Parallel()
	s, sound, noID := newStage(t, Setup{}), buildClaiming(t, "alpha"), buildC(t, "named.c", "-DNAME=alpha", "-DMS=60", "-Wl,--build-id=none")
	misplaced := OpenDir(t) + "/misplaced"
	Must(t, os.WriteFile(misplaced, withSymbolsAt(t, sound, 1<<20, 24<<30), 0o755))
	for _, c := range []struct{ sound, spoil, advice string }{
		{sound, "truncate -s -900 $p", "it is not a whole ELF file (reading the section headers: EOF); reinstall it"},
		{sound, "cp " + misplaced + " $p", "reinstall it, and start the program again"},
		{sound, "strip $p; objcopy --add-section .gnu_debugdata=/etc/passwd $p", "reinstall it, and start the program again"},
		{sound, "strip $p", "if it is your own, run it unstripped"},
		{noID, "strip $p", "run an unstripped copy"},
	} {
		methods := s.methodsOf("p=%s/program; cp %s $p; %s; $p", OpenDir(t), c.sound, c.spoil)
		wantOnly(t, methods, "[unknown]", "alpha")
		wantAdvice(t, methods, c.advice)
		wantOnly(t, s.methodsOf("cp %s $p; $p", c.sound), "alpha")
	}
}

func TestReinstallingADamagedDebugFileNamesTheSamples(t *testing.T) {
	t.Parallel()
	program, dir := buildClaiming(t, "alpha"), OpenDir(t)
	debug, installed := splitDebug(t, program, "--strip-all"), claimedDebugFile(dir)
	Must(t, os.Rename(debug, dir+"/sound"))
	toolOutput(t, "install", "-D", dir+"/sound", installed)
	Must(t, os.WriteFile(installed, withSymbolsAt(t, installed, 1<<20, 2400), 0))
	s := newStage(t, Setup{Config: fmt.Sprintf("debug_dirs = [%q]", dir)})
	wantAdvice(t, s.methodsOf("%s", program), "has a damaged debug file")
	toolOutput(t, "install", dir+"/sound", installed)
	s.Ctl("save settled") // which waits for late names
	Eventually(t, "the samples are named", func() bool { return Share(s.Rows("image/named/methods"), "alpha") > 85 })
}

func TestNoReinstallIsAdvisedForASoundFile(t *testing.T) {
	t.Parallel()
	mapper, s := BuildWorkload(t, "gcc", "faults/mapper.c", "-O2", "-fno-stack-protector"), newStage(t, Setup{})
	check := func(methods Table, saying string) {
		t.Helper()
		if wantAdvice(t, methods, saying); strings.Contains(methods.String(), "reinstall") {
			t.Errorf("reinstalling cannot help\n%s", methods)
		}
	}
	archive, _ := alignedZip(t, []byte("text"))
	for head, saying := range map[string]string{"MZ": "it is a PE file", string(archive): "it is an archive", "\xc3": "it is not an ELF file"} {
		path := OpenDir(t) + "/file"
		Must(t, os.WriteFile(path, []byte(head), 0o644))
		check(s.methodsOf(`printf '\n%s\n' | %s >/dev/null`, path, mapper), saying)
	}
	huge := buildClaiming(t, "alpha")
	Must(t, os.WriteFile(huge, withSymbolsAt(t, huge, 1<<20, 24*11<<20), 0))
	Must(t, os.Truncate(huge, 300<<20))
	check(s.methodsOf("%s", huge), "more symbols than proffs reads")
}

func TestRootReadsAFileThatWasDenied(t *testing.T) {
	t.Parallel()
	loader, library := buildC(t, "packed.c"), buildPacked(t, "alpha")
	run := func(uid int) Table {
		path := OpenDir(t) + "/library"
		Must(t, os.WriteFile(path, library, 0o644))
		Must(t, os.Chown(path, uidAlice, uidAlice))
		return RunRows(t, uid, "--", loader, "-x", path, "0")
	}
	wantAdvice(t, run(uidAlice), "run proffs as root")
	wantOnly(t, run(0), "alpha")
}

func TestCapabilitiesGiveTheNamesThatANotePromises(t *testing.T) {
	t.Parallel()
	needDefaultParanoia(t)
	need.Program(t, "setpriv")
	output := ShellInNamespace(t, `
		setpriv --reuid="$1" --regid="$1" --clear-groups sleep 300 & sleeper=$!
		until grep -q '(sleep) S' /proc/$sleeper/stat; do sleep 0.01; done
		printf '[[counter]]\nname = "default"\nevent = "wait"\npid = [%s]\n' $sleeper > config
		for more in "" ,+sys_ptrace,+dac_read_search; do
			setpriv --bounding-set -all,+sys_admin,+perfmon,+ipc_lock$more proffs mount --config config --session-dir sessions prof$more
			until cat prof$more/{methods,stacks} | grep -q ' [1-9]'; do sleep 0.01; done
			cat prof$more/{methods,stacks} | sed "s/^/asleep$more:/"
		done
		for more in "" ,+syslog; do
			setpriv --bounding-set -all,+perfmon,+ipc_lock$more proffs run --report tier/kernel/methods -- head -c 300M /dev/zero 2>&1 >/dev/null | sed "s/^/kernel$more:/"
		done`, fmt.Sprint(uidAlice))
	expectLines(t, output,
		`asleep:\[truncated\];\[unknown\];.*`, `asleep,\+sys_ptrace,\+dac_read_search:.*;\w*clock_nanosleep;.*`,
		`kernel:#.*run with CAP_SYSLOG.*`, `kernel,\+syslog: .* \[kernel\] +\w+`)
}
