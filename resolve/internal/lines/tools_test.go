package lines

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/symtab"
	"github.com/proffs/proffs/testdata/need"
)

// run runs a command in testdata and returns its output.
func run(t testing.TB, input string, words ...string) string {
	t.Helper()
	need.Program(t, words[0])
	var stderr strings.Builder
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = "testdata", strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, &stderr)
	}
	return string(out)
}

func build(t testing.TB, command string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	run(t, "", append(strings.Fields(command), "-o", program)...)
	return program
}

func open(t testing.TB, path string) *elf.File {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func lookup(t testing.TB, o Options, path string, vaddrs []uint64) [][]Frame {
	t.Helper()
	frames, err := o.Lookup(t.Context(), open(t, path), vaddrs)
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

func instructions(t testing.TB, program string) (vaddrs []uint64) {
	t.Helper()
	for line := range strings.Lines(run(t, "", "objdump", "-d", "--no-show-raw-insn", "-j", ".text", program)) {
		address, _, _ := strings.Cut(line, ":\t")
		if vaddr, err := strconv.ParseUint(strings.TrimSpace(address), 16, 64); err == nil {
			vaddrs = append(vaddrs, vaddr)
		}
	}
	return vaddrs
}

// libc returns the C library and its debug file.
func libc(t testing.TB) (library, debug string) {
	t.Helper()
	library = strings.TrimSpace(run(t, "", "gcc", "-print-file-name=libc.so.6"))
	id := symtab.BuildID(open(t, library))
	debug = fmt.Sprintf("/usr/lib/debug/.build-id/%s/%s.debug", id[:2], id[2:])
	_, err := os.Stat(debug)
	need.That(t, err == nil, "libc6-dbg")
	return library, debug
}

func sample(vaddrs []uint64, n int) (some []uint64) {
	for i := range n {
		some = append(some, vaddrs[i*len(vaddrs)/n])
	}
	return some
}

var positionPattern = regexp.MustCompile(`^(.*):(\d+|\?)( \(discriminator \d+\))?$`)

// addr2line returns the frames that tool gives, with the names as they are recorded.
func addr2line(t testing.TB, tool, program string, vaddrs []uint64) (frames [][]Frame) {
	t.Helper()
	var input strings.Builder
	for _, vaddr := range vaddrs {
		fmt.Fprintf(&input, "%#x\n", vaddr)
	}
	lines := strings.Split(run(t, input.String(), tool, "-a", "-f", "-i", "-e", program), "\n")
	for len(lines) > 1 {
		if strings.HasPrefix(lines[0], "0x") {
			frames, lines = append(frames, nil), lines[1:]
			continue
		}
		position := positionPattern.FindStringSubmatch(lines[1])
		line, _ := strconv.Atoi(position[2]) // "?" is 0
		last := &frames[len(frames)-1]
		*last, lines = append(*last, Frame{Function: lines[0], File: filepath.Clean(position[1]), Line: int32(line)}), lines[2:]
	}
	if len(frames) != len(vaddrs) {
		t.Fatalf("%s answered %d of %d addresses", tool, len(frames), len(vaddrs))
	}
	return frames
}
