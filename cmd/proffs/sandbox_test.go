package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// sandbox runs shell scripts, each on a machine of its own; testdata/script/lib/sandbox.sh says what that has.
type sandbox struct {
	bin  string   // proffs, matmul and burn
	kept []string // real directories that scripts see
	env  []string
}

func newSandbox(t *testing.T) sandbox {
	need.Root(t)
	need.Programs(t, "sudo", "ip", "setpriv", "script")
	s := sandbox{bin: OpenDir(t)}
	for _, program := range []string{
		ProffsPath(),
		BuildWorkload(t, "gcc", "../demo/matmul.c", "-O2", "-g"),
		BuildWorkload(t, "gcc", "../script/lib/burn.c", "-O2", "-g"),
	} {
		StartChild(t, exec.Command("cp", program, s.bin)).Wait()
	}
	// `go tool pprof` is built on demand, and `source` reads what the workloads were built from.
	places, err := exec.Command("go", "env", "GOROOT", "GOCACHE").Output()
	Must(t, err)
	goRoot, goCache, _ := strings.Cut(strings.TrimSpace(string(places)), "\n")
	s.kept = []string{goRoot, goCache, need.ToolsDir(), WorkloadPath(t, "..")}
	s.env = []string{"PATH=" + goRoot + "/bin:" + os.Getenv("PATH"), "GOCACHE=" + goCache, "PROFFS_TEST_TOOLS=" + need.ToolsDir()}
	return s
}

func (s sandbox) run(t *testing.T, script string) {
	t.Helper()
	if output := s.output(t, script); output != "" && !t.Failed() {
		t.Log(output)
	}
}

// output returns what a script prints, to both its streams.
func (s sandbox) output(t *testing.T, script string) string {
	t.Helper()
	dir := OpenDir(t)
	out, file := filepath.Join(dir, "out"), filepath.Join(dir, "script")
	Must(t, os.Mkdir(out, 0))
	Must(t, os.Chmod(out, 0o777))
	Must(t, os.Symlink(s.bin, filepath.Join(dir, "bin")))
	Must(t, os.WriteFile(file, []byte(script), 0o644))
	// setsid keeps the script from the terminal that the tests may have.
	argv := []string{"setsid", "--wait", "unshare", "--net", "bash", WorkloadPath(t, "../script/lib/sandbox.sh"), dir, file}
	cmd := inNamespaces(t, append(argv, s.kept...)...)
	cmd.Env = append(append(cmd.Env, s.env...), raceOptions(t, out))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return string(output)
}
