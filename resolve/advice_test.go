package resolve

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/testdata/need"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The kernel's debug package has the vdso with its symbols. This one is our own, with a symbol added.
func TestADebugFileNamesTheRestOfTheVDSO(t *testing.T) {
	objcopy, dir, self := need.Program(t, "objcopy"), t.TempDir(), PID(os.Getpid())
	maps := must(ReadMappings(self))
	mapped := maps[slices.IndexFunc(maps, func(m Mapping) bool { return m.Path == "[vdso]" })]
	memory, vdso := must(os.Open("/proc/self/mem")), make([]byte, mapped.End-mapped.Start)
	defer memory.Close()
	must(memory.ReadAt(vdso, int64(mapped.Start)))
	text := must(elf.NewFile(bytes.NewReader(vdso))).Section(".text")

	r := New(Config{DebugDirs: []string{dir}})
	defer r.Close()
	p := r.NewProcess(self, 0)
	p.Adopt(maps, jit.Now())
	var site *Site
	offset := uint64(0)
	for ; ; offset++ {
		p.Defer(&Sample{IP: mapped.Start + text.Offset + offset}, func(stack *Stack) { site = stack.Sites[0] })
		for r.Deliver(); r.Waiting(0); r.Deliver() {
			time.Sleep(10 * time.Microsecond)
		}
		if site.Place().Hint != "" {
			break
		}
	}
	if hint := site.Place().Hint; !strings.Contains(hint, "the kernel's debug package") {
		t.Fatalf("the hint is %q", hint)
	}

	id := site.Place().BuildID
	debug := fmt.Sprintf("%s/.build-id/%s/%s.debug", dir, id[:2], id[2:])
	must(0, os.MkdirAll(dir+"/.build-id/"+id[:2], 0o755))
	must(0, os.WriteFile(debug, vdso, 0o644))
	must(exec.Command(objcopy, "--add-symbol", fmt.Sprintf("helper=.text:%d,local,function", offset), debug).Output())
	for _, pending := range r.Improve(Symbols) {
		<-pending.Done
	}
	if place := site.Place(); place.Frames[0].Method != "helper" {
		t.Errorf("with the debug file it is %+v", place)
	}
}
