package allocator

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/probesite"
)

func TestTheProbesOfGoAreOnItsCalls(t *testing.T) {
	for arch, isCall := range map[string]func(code []byte) bool{
		"amd64": func(code []byte) bool { return code[0] == 0xe8 },
		"arm64": func(code []byte) bool { return code[3]&0xfc == 0x94 },
	} {
		program := filepath.Join(t.TempDir(), arch)
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "../../../../../testdata/workloads/allocators/gomemory")
		build.Env = append(os.Environ(), "GOARCH="+arch, "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		data, err := os.ReadFile(program)
		if err != nil {
			t.Fatal(err)
		}
		planOf := func(data []byte) (plan Plan) {
			file, err := probesite.Open(bytes.NewReader(data))
			if err != nil {
				t.Fatal(err)
			}
			plan.GoProblem = plan.addGo(file, true)
			return plan
		}
		plan := planOf(data)
		var roles []bpf.Role
		for _, probe := range slices.Concat(plan.Calls, plan.Frees) {
			if roles = append(roles, probe.Role); !isCall(data[probe.Offset:]) {
				t.Errorf("%s: %+v is on % x", arch, probe, data[probe.Offset:][:4])
			}
		}
		want := []bpf.Role{bpf.RoleSpanTaken, bpf.RoleSpanTaken, bpf.RoleSpanReleased, bpf.RoleSpanSwept}
		if !slices.Equal(roles, want) || plan.GoProblem != nil {
			t.Fatalf("%s has the roles %v: %v", arch, roles, plan.GoProblem)
		}
		// With births and no frees, all garbage would pass for a leak.
		clear(data[plan.Frees[0].Offset:][:4])
		if plan = planOf(data); !plan.IsEmpty() || plan.GoProblem == nil {
			t.Errorf("%s with no call in its sweep has the plan %+v", arch, plan)
		}
	}
}
