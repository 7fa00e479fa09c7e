// Package leyden makes AOT maps for tests with a real JDK 25, and counts their records in a way of its own.
package leyden

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

//go:embed *.java
var sources embed.FS

// Tool returns the path of one of JDK 25's programs.
func Tool(name string) string {
	return filepath.Join(need.ToolsDir(), "openjdk-25", "bin", name)
}

// Require states that the test needs JDK 25.
func Require(t testing.TB) {
	t.Helper()
	need.JDK(t, "25", "java")
}

// Run runs one of the JDK's programs in dir, and returns its output.
func Run(dir, tool string, args ...string) (string, error) {
	command := exec.Command(Tool(tool), args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return string(output), err
}

// Build writes dir/app.jar, with the main classes shop.Shop and shop.Large.
func Build(dir string) error {
	if err := os.CopyFS(filepath.Join(dir, "src"), sources); err != nil {
		return err
	}
	if _, err := Run(dir, "javac", "-encoding", "UTF-8", "-d", "classes", "src/Shop.java", "src/Large.java"); err != nil {
		return err
	}
	_, err := Run(dir, "jar", "cf", "app.jar", "-C", "classes", ".")
	return err
}

// Log is the flag for a plain map at a level.
func Log(level, file string) string {
	return "-Xlog:aot+map=" + level + ":file=" + file + ":none:filesize=0"
}

// Train writes dir/app.aotconf. The arguments end with a main class and its own. Compilation is waited for, so that
// a busy machine trains the same methods.
func Train(dir string, args ...string) error {
	_, err := Run(dir, "java", append([]string{"-XX:AOTMode=record", "-XX:AOTConfiguration=app.aotconf", "-Xbatch", "-cp", "app.jar"}, args...)...)
	return err
}

// Assemble writes dir/app.aot.
func Assemble(dir string, flags ...string) error {
	_, err := Run(dir, "java", append([]string{"-XX:AOTMode=create", "-XX:AOTConfiguration=app.aotconf", "-XX:AOTCache=app.aot", "-cp", "app.jar"}, flags...)...)
	return err
}

// Total is the records of one kind.
type Total struct{ Objects, Bytes uint64 }

// The heap's objects print no size, but their dumps have four bytes for each group of eight digits.
const countScript = `
/^\[heap / { heap = 1 }
$2 == "@@" && $1 ~ /^0x/ && (!heap || $3 == "Object") { n[$3]++; if (!heap) bytes[$3] += $3 == "Misc" ? $5 : $4 }
heap && n["Object"] && substr($0, 19, 4) == ":   " { bytes["Object"] += 4 * split(substr($0, 23, 72), groups, " ") }
END { for (kind in n) printf "%s %d %d\n", kind, n[kind], bytes[kind] }`

// Count totals a plain trace map by kind, with awk.
func Count(t testing.TB, path string) map[string]Total {
	t.Helper()
	awk := exec.Command("awk", countScript, path)
	awk.Env = append(os.Environ(), "LC_ALL=C")
	output, err := awk.Output()
	if err != nil {
		t.Fatalf("awk on %s: %v", path, err)
	}
	totals := map[string]Total{}
	for line := range bytes.Lines(output) {
		var kind string
		var total Total
		if _, err := fmt.Fscan(strings.NewReader(string(line)), &kind, &total.Objects, &total.Bytes); err != nil {
			t.Fatalf("awk printed %q: %v", line, err)
		}
		totals[kind] = total
	}
	return totals
}
