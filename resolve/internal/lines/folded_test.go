package lines

import (
	"strings"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

func TestStaticFunctionsFoldedByGold(t *testing.T) {
	t.Parallel()
	need.Programs(t, "gcc", "ld.gold")
	dir := t.TempDir()
	run(t, "", "sh", "-ec", `cd "$1"
		for name in hot cold; do
			echo "__attribute__((noinline)) static long $name(volatile long n) { while (n) n--; return n; }
				long call_$name(long n) { return $name(n) * sizeof \"$name\"; }" >$name.c
		done
		gcc -O1 -g -shared -nostdlib -ffunction-sections -fuse-ld=gold -Wl,--icf=all hot.c cold.c -o lib.so`, "sh", dir)
	seen := map[string]bool{}
	for _, frames := range lookup(t, Options{}, dir+"/lib.so", instructions(t, dir+"/lib.so")) {
		for _, f := range frames {
			seen[f.Function] = true
			if shared := strings.Contains(f.Function, "|"); f.Shared != shared || shared != (f.Line == 0) {
				t.Errorf("got %+v", f)
			}
		}
	}
	if len(seen) != 3 || !seen["cold|hot"] || !seen["call_hot"] || !seen["call_cold"] {
		t.Errorf("got %v", seen)
	}
}
