package cfi

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	need.Program(t, tool)
	var stderr bytes.Buffer
	cmd := exec.Command(tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return string(bytes.TrimSpace(out))
}

func compile(t testing.TB, compiler string, args ...string) string {
	t.Helper()
	for _, arg := range args {
		if arg == "-fuse-ld=lld" {
			need.Program(t, "ld.lld")
		}
	}
	path := filepath.Join(t.TempDir(), "program")
	run(t, compiler, append([]string{"-O2", "-o", path}, args...)...)
	return path
}

func systemLibrary(t testing.TB, name string) string {
	return run(t, "g++", "-print-file-name="+name)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustLoad(t testing.TB, image []byte) (*Table, *elf.File) {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		t.Fatal(err)
	}
	table, err := Load(amd64, f)
	if err != nil {
		t.Fatal(err)
	}
	return table, f
}
