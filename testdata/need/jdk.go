package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// JDKs returns the versions to test: those with long support, and for `make test-all` the others that conda-forge has.
func JDKs() []string {
	versions := []string{"8", "11", "17", "21", "25"}
	if os.Getenv("PROFFS_TEST_ALL") != "" {
		versions = append(versions, "20", "22", "23", "24")
	}
	return versions
}

// Collectors returns the flags of the garbage collectors to test a JDK under: G1 and a concurrent one, and for
// `make test-all` every other that it ships and that unloads classes.
func Collectors(t testing.TB, version string) []string {
	t.Helper()
	flags := []string{"-XX:+UseG1GC", "-XX:+UseZGC"}
	if version == "8" || version == "11" {
		flags[1] = "-XX:+UseConcMarkSweepGC"
	}
	if os.Getenv("PROFFS_TEST_ALL") == "" {
		return flags
	}
	return slices.DeleteFunc(append(flags, "-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseShenandoahGC"), func(flag string) bool {
		return flag == "-XX:+UseShenandoahGC" && exec.Command(JDK(t, version, "java"), flag, "-version").Run() != nil
	})
}

// JDK returns the path of a program of a JDK: Debian's for 17, and otherwise conda-forge's.
func JDK(t testing.TB, version, program string) string {
	t.Helper()
	if version != "17" {
		return Tool(t, "openjdk-"+version, program)
	}
	pattern := "/usr/lib/jvm/java-17-openjdk-*/bin/" + program
	paths, err := filepath.Glob(pattern)
	That(t, err == nil && len(paths) > 0, pattern)
	return paths[0]
}

// OwnJDK returns the java and the libjvm.so of a JDK whose library is the test's own, made by a command such as cp.
func OwnJDK(t testing.TB, version, dir string, copier ...string) (java, library string) {
	t.Helper()
	original, err := filepath.EvalSymlinks(JDK(t, version, "java"))
	if err != nil {
		t.Fatal(err)
	}
	from, to := filepath.Dir(filepath.Dir(original)), filepath.Join(dir, "a jdk")
	const launcher = "/lib/libjli.so"
	jvm := "/lib/server/libjvm.so"
	if version == "8" {
		jvm = "/jre/lib/amd64/server/libjvm.so"
	}
	java, library = to+"/bin/java", to+jvm
	// The launcher and its library find the JDK by their own real paths.
	for _, command := range [][]string{
		{"cp", "-rs", from, to}, {"rm", java, library, to + launcher},
		{"cp", original, java}, {"cp", from + launcher, to + launcher}, append(copier, from+jvm, library),
	} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", command, err, out)
		}
	}
	return java, library
}
