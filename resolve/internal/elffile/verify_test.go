package elffile

import (
	"fmt"
	"os"
	"testing"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

func TestAMappedFileIsOnItsMappingsDevice(t *testing.T) {
	maps, err := procmaps.Read(jit.PID(os.Getpid()))
	if err != nil {
		t.Fatal(err)
	}
	program := maps[0]
	file, err := os.Open(program.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, root := range []string{"", fmt.Sprintf("/proc/%d/root", os.Getpid())} {
		if own, other := isMountOf(file, root, program.Device), isMountOf(file, root, program.Device+1); !own || other {
			t.Errorf("below %q, it is on its own device: %v; on another: %v", root, own, other)
		}
	}
}
