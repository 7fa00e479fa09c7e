package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// TestContainerRuntimes runs the scripts in testdata/runtimes, each on a machine of its own that has no network.
func TestContainerRuntimes(t *testing.T) {
	t.Parallel()
	need.Root(t)
	need.Programs(t, "runc", "crun", "podman", "conmon", "newuidmap", "containerd", "ctr", "curl", "python3.11", "systemctl")
	given := OpenDir(t)
	burn := BuildWorkload(t, "gcc", "../script/lib/burn.c", "-O2", "-static")
	StartChild(t, exec.Command("install", "-D", "-t", given+"/bin", burn, ProffsPath())).Wait()
	StartChild(t, exec.Command("cp", "-r", "../../testdata/runtimes", "packaging/Containerfile", "packaging/daemonset.yaml", given)).Wait()
	static := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", given+"/static/proffs", ".") // an image has no C library
	static.Env = append(os.Environ(), "CGO_ENABLED=0")
	StartChild(t, static).Wait()
	for _, script := range []string{"podman", "systemd", "kubernetes"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			onNewMachine(t, given, "../given/runtimes/"+script+".sh")
		})
	}
}
