// Package need states what a test requires beyond Go and the base system's /bin.
//
// Under -short, a test that requires anything is skipped, even if the machine has it, so that the short tier is the
// same everywhere. Otherwise a missing prerequisite fails the test if CI is set, and skips it with the reason if not.
package need

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// That requires what a test has checked for itself, as in That(t, err == nil, "/dev/fuse").
func That(t testing.TB, present bool, what string) {
	t.Helper()
	switch {
	case testing.Short():
		t.Skipf("-short leaves out tests that need %s", what)
	case present:
	case os.Getenv("CI") != "":
		t.Fatalf("missing: %s", what)
	default:
		t.Skipf("missing: %s; `make test` provides what it can", what)
	}
}

// Root is for tests that mount, open perf events or change users.
func Root(t testing.TB) {
	t.Helper()
	That(t, os.Geteuid() == 0, "root")
}

// Program returns the path of a program, which is looked up on PATH unless its name has a slash.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	That(t, err == nil, name)
	return path
}

// Programs requires each of the programs.
func Programs(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		Program(t, name)
	}
}

// ToolsDir is where .ci/install puts what it takes from conda-forge, each in a directory of its own.
func ToolsDir() string { return cmp.Or(os.Getenv("PROFFS_TEST_TOOLS"), "/var/cache/proffs-test") }

// Tool returns the path of a program under ToolsDir, as in Tool(t, "python-3.13", "python").
func Tool(t testing.TB, dir, program string) string {
	t.Helper()
	return Program(t, filepath.Join(ToolsDir(), dir, "bin", program))
}
