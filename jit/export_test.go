package jit

import (
	"slices"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

// AddRuntime lists one more runtime until the test ends.
func AddRuntime(t *testing.T, r code.Runtime) {
	before := runtimes
	runtimes = append(slices.Clone(before), r)
	t.Cleanup(func() { runtimes = before })
}
