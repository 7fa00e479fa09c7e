package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// goBenchmark runs a package's own benchmark. These scenarios need more CPUs or samples than a small machine can give
// a real daemon.
func goBenchmark(pkg, name, times string) func(*bench) {
	return func(*bench) {
		cmd := exec.Command("go", "test", pkg, "-run", "^$", "-bench", name, "-benchtime", times, "-timeout", "30m", "-v")
		var output strings.Builder
		cmd.Stdout, cmd.Stderr = io.MultiWriter(os.Stdout, &output), os.Stderr
		check(cmd.Run())
		if !strings.Contains(output.String(), "Benchmark"+name) { // go test passes when nothing matches
			check(fmt.Errorf("%s has no Benchmark%s", pkg, name))
		}
	}
}
