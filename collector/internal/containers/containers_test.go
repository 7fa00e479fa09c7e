package containers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/proffs/proffs/collector/internal/label"
)

const (
	podUID = "0b5e11aa-2f0c-4d1b-9e55-3c1f00d2a7c4"
	tasks  = "/run/containerd" + containerdTasks
	store  = "/var/lib/containers/storage/overlay-containers/"
)

var (
	id, otherID = strings.Repeat("a1", 32), strings.Repeat("b2", 32)
	// expand fills in the words that the cases below have in capitals.
	expand = strings.NewReplacer("OTHER", otherID, "<ID>", id, "SHORT", id[:12], "POD_UID", strings.ReplaceAll(podUID, "-", "_"), "UID", podUID).Replace
)

func noSupervisor(string) int32 { return 0 }

func machineWith(t testing.TB, contents map[string]string) *files {
	root := t.TempDir()
	for name, text := range contents {
		name = filepath.Join(root, expand(name))
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(expand(text)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return &files{root: root}
}

func show(l Labels) string {
	return fmt.Sprintf("%s|%s|%s|%s", label.ShortID(l.ID), l.Pod, l.Container, l.Service)
}

func TestFromPath(t *testing.T) {
	for cgroup, want := range map[string]string{
		"/":                                      "||[host]|[none]",
		"[other]":                                "||[other]|[other]",
		"/system.slice":                          "||[host]|[none]",
		"/system.slice/nginx.service/workers":    "||[host]|nginx.service",
		"/system.slice/_cpu.service":             "||[host]|cpu.service",
		"/system.slice/a b.service":              "||[host]|[none]",
		"/system.slice/ci.service/nginx.service": "||[host]|ci.service",
		`/system.slice/system-fsck.slice/fsck@dev\x2da.service`:           `||[host]|fsck@dev\x2da.service`,
		"/user.slice/user-7.slice/session-3.scope":                        "||[host]|session-3.scope",
		"/user.slice/user-7.slice/user@7.service/app.slice/nginx.service": "||[host]|user@7.service/nginx.service",
		"/docker/<ID>": "SHORT||SHORT|[none]",
		"/docker/<ID>/system.slice/nginx.service":                               "SHORT||SHORT|[none]",
		"/docker/<ID>/kubepods/podUID/OTHER":                                    "SHORT||SHORT|[none]",
		"/system.slice/docker-<ID>.scope/docker-OTHER.scope":                    "SHORT||SHORT|docker-<ID>.scope",
		"/libpod_parent/libpod-<ID>":                                            "SHORT||SHORT|[none]",
		"/libpod_parent/OTHER/libpod-<ID>":                                      "SHORT||SHORT|[none]",
		"/libpod_parent/OTHER/conmon":                                           "||[host]|[none]",
		"/machine.slice/libpod-conmon-<ID>.scope":                               "||[host]|libpod-conmon-<ID>.scope",
		"/system.slice/db.service/libpod-payload-<ID>":                          "SHORT||SHORT|db.service",
		"/kubepods/besteffort/podUID/crio-<ID>":                                 "SHORT|[unknown]|SHORT|[none]",
		"/system.slice/k.service/kubepods-podPOD_UID.slice:cri-containerd:<ID>": "SHORT|[unknown]|SHORT|k.service",
		"/machine.slice/machine-guest.scope/payload/docker/<ID>":                "||[host]|machine-guest.scope",
		"/lxc.payload.guest/system.slice/nginx.service":                         "||[host]|[none]",
	} {
		if got := show(FromPath(expand(cgroup))); got != expand(want) {
			t.Errorf("%s: got %s, want %s", cgroup, got, expand(want))
		}
	}
}

func TestNamesInFiles(t *testing.T) {
	const (
		docker     = "/var/lib/docker/containers/<ID>/config.v2.json"
		cri        = `"io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.sandbox-name": "cart", "io.kubernetes.cri.container-name": "app"`
		kubeName   = "k8s_app_cart_shop_UID_0"
		inCgroupfs = "/kubepods/burstable/podUID/<ID>"
		inSystemd  = "/kubepods.slice/kubepods-podPOD_UID.slice/crio-<ID>.scope"
	)
	type tree = map[string]string
	inDocker := func(name string) tree { return tree{docker: `{"ID": "<ID>", "Name": "/` + name + `"}`} }
	list := func(name string) string {
		return `[{"id": "OTHER", "names": ["other"]}, {"id": "<ID>", "names": ["` + name + `", "second"], "metadata": "{}"}]`
	}
	for name, c := range map[string]struct {
		cgroup string
		files  tree
		want   string // the pod and the name
	}{
		"Docker":      {"/docker/<ID>", inDocker("web"), "|web"},
		"cri-dockerd": {inCgroupfs, inDocker(kubeName), "shop/cart|app"},
		"Docker's data-root": {"/docker/<ID>", tree{
			tasks + "moby/<ID>/config.json":        `{"mounts": [{"source": "proc"}, {"source": "/data/containers/<ID>/hostname"}]}`,
			"/data/containers/<ID>/config.v2.json": `{"ID": "<ID>", "Name": "/web"}`,
		}, "|web"},
		"Podman":             {"/libpod_parent/libpod-<ID>", tree{store + "containers.json": list("web")}, "|web"},
		"Podman, transient":  {"/libpod_parent/libpod-<ID>", tree{"/run/containers/storage/overlay-containers/volatile-containers.json": list("web")}, "|web"},
		"CRI-O":              {inSystemd, tree{store + "containers.json": "[]", store + "volatile-containers.json": list(kubeName)}, "shop/cart|app"},
		"containerd":         {inCgroupfs, tree{tasks + "k8s.io/<ID>/config.json": `{"annotations": {` + cri + `}}`}, "shop/cart|app"},
		"k3s":                {inSystemd, tree{"/run/k3s/containerd" + containerdTasks + "k8s.io/<ID>/config.json": `{"annotations": {` + cri + `}}`}, "shop/cart|app"},
		"a pod's sandbox":    {inCgroupfs, tree{tasks + "k8s.io/<ID>/config.json": `{"annotations": {"io.kubernetes.cri.container-type": "sandbox", ` + cri + `}}`}, "shop/cart|POD"},
		"nerdctl":            {"/jobs/<ID>", tree{tasks + "jobs/<ID>/config.json": `{"annotations": {"nerdctl/name": "web"}}`}, "|web"},
		"runc":               {"/a/b/below", tree{"/run/runc/web/state.json": `{"cgroup_paths": {"": "/sys/fs/cgroup/a/b"}}`}, "|web"},
		"ctr, version 1":     {"/default/web", tree{"/run/containerd/runc/default/web/state.json": `{"cgroup_paths": {"cpu": "", "perf_event": "/sys/fs/cgroup/perf_event/default/web"}}`}, "|web"},
		"crun, with systemd": {"/system.slice/crun-web.scope/container", tree{"/run/crun/web/status": `{"cgroup-path": "/system.slice/crun-web.scope/container"}`}, "|web"},

		"no file":             {inCgroupfs, nil, "[unknown]|SHORT"},
		"an empty file":       {"/docker/<ID>", tree{docker: ""}, "|SHORT"},
		"a file that is cut":  {"/docker/<ID>", tree{docker: `{"ID": "<ID>", "Name": "/web"`}, "|SHORT"},
		"another's file":      {"/docker/<ID>", tree{docker: `{"ID": "OTHER", "Name": "/web"}`}, "|SHORT"},
		"a directory":         {"/docker/<ID>", tree{docker + "/x": ""}, "|SHORT"},
		"a huge file":         {"/docker/<ID>", tree{docker: `{"ID": "<ID>", "Name": "/web"` + strings.Repeat(" ", maxFileBytes) + "}"}, "|SHORT"},
		"a list of no kind":   {"/docker/<ID>", tree{store + "containers.json": `{"id": "<ID>"}`}, "|SHORT"},
		"a marker as name":    {"/docker/<ID>", inDocker("[host]"), "|SHORT"},
		"an escape as name":   {"/docker/<ID>", inDocker(`web\u001b[2J\n1 100 - - db`), "|SHORT"},
		"a path as name":      {"/docker/<ID>", inDocker("../web"), "|SHORT"},
		"another's id":        {"/docker/<ID>", inDocker(otherID[:12]), "|SHORT"},
		"a pod's name":        {"/docker/<ID>", inDocker(kubeName), "|" + kubeName},
		"another pod's name":  {"/kubepods/pod1234/<ID>", inDocker(kubeName), "[unknown]|" + kubeName},
		"Docker's annotation": {"/moby/<ID>", tree{tasks + "moby/<ID>/config.json": `{"annotations": {"nerdctl/name": "web", ` + cri + `}}`}, "|SHORT"},
		"a pod's annotations": {"/default/<ID>", tree{tasks + "default/<ID>/config.json": `{"annotations": {` + cri + `}}`}, "|SHORT"},
		"a cgroup of its own": {"/docker/<ID>/libpod-OTHER", tree{store + "containers.json": list("web")}, "|web"},
		"one below runc's":    {"/web/libpod-<ID>", tree{"/run/runc/own/state.json": `{"cgroup_paths": {"": "/sys/fs/cgroup/web"}}`, store + "containers.json": list("web")}, "|own"},
		"a user's cgroup":     {"/user.slice/user@7.service/docker-<ID>.scope", inDocker("web"), "|[host]"},
	} {
		l, final := machineWith(t, c.files).identify(expand(c.cgroup), noSupervisor)
		if got := l.Pod + "|" + l.Container; got != expand(c.want) || !final {
			t.Errorf("%s: got %s, %v; want %s", name, got, final, expand(c.want))
		}
	}
}

func TestAFIFOIsNotWaitedFor(t *testing.T) {
	machine := machineWith(t, map[string]string{store + "volatile-containers.json": `[{"id": "<ID>", "names": ["web"]}]`})
	if err := syscall.Mkfifo(machine.root+store+"containers.json", 0o644); err != nil {
		t.Fatal(err)
	}
	if l, _ := machine.identify("/libpod-"+id, noSupervisor); l.Container != "web" {
		t.Errorf("got %+v", l)
	}
}

func TestAContainerThatIsStartingIsNotFinal(t *testing.T) {
	if l, final := machineWith(t, map[string]string{"/run/runc/web/exec.fifo": ""}).identify("/web", noSupervisor); final {
		t.Errorf("%+v is final", l)
	}
}

func TestASupervisorTellsWhereTheFilesAre(t *testing.T) {
	dir := machineWith(t, map[string]string{"/vfs-containers/containers.json": `[{"id": "<ID>", "names": ["far"]}]`}).root
	conmon := exec.Command("/bin/sh", "-c", "echo; read never", "-b", dir+"/vfs-containers/"+id+"/userdata")
	input, _ := conmon.StdinPipe()
	output, _ := conmon.StdoutPipe()
	if err := conmon.Start(); err != nil {
		t.Fatal(err)
	}
	defer conmon.Wait() //nolint:errcheck // read fails, as it should
	defer input.Close()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if l, _ := machineWith(t, nil).identify("/libpod-"+id, func(string) int32 { return int32(conmon.Process.Pid) }); l.Container != "far" {
		t.Errorf("got %+v", l)
	}
}

func TestASupervisorsFilesAreItsOwn(t *testing.T) {
	f := machineWith(t, map[string]string{"/vfs-containers/containers.json": `[{"id": "<ID>", "names": ["far"]}]`})
	f.hints, f.user.UID = []string{"/vfs-containers/" + id + "/userdata"}, uint32(os.Geteuid())
	_, own := f.find(parsedPath{id: id})
	if f.user.UID = 0; os.Geteuid() == 0 {
		if err := os.Chown(f.root+"/vfs-containers/containers.json", 1000, 1000); err != nil {
			t.Fatal(err)
		}
	}
	if _, others := f.find(parsedPath{id: id}); !own || others {
		t.Errorf("its own file is read: %t; another user's, by root: %t", own, others)
	}
}

func FuzzNamesArePlainWords(f *testing.F) {
	f.Add("/kubepods/pod"+podUID+"/"+id, expand(`{"ID": "<ID>", "Name": "/k8s_app_cart_shop_UID_0"}`))
	f.Add("/user@1.service/a.service/libpod-"+id, expand(`[{"id": "<ID>", "names": ["web"]}]`))
	f.Fuzz(func(t *testing.T, cgroup, text string) {
		machine := machineWith(t, map[string]string{
			"/var/lib/docker/containers/<ID>/config.v2.json": text, store + "containers.json": text, tasks + "k8s.io/<ID>/config.json": text,
		})
		l, _ := machine.identify("/"+cgroup, noSupervisor)
		names := l.Container + l.Pod + l.Service
		if strings.ContainsFunc(names, func(r rune) bool { return r <= ' ' || r > '~' }) || strings.Contains(l.Container, "/") || strings.Count(l.Pod, "/") > 1 {
			t.Errorf("got %+v", l)
		}
		if inner, _ := machine.identify("/"+cgroup+"/nginx.service/docker-"+otherID+".scope", noSupervisor); l.ID != "" && show(inner) != show(l) {
			t.Errorf("a cgroup inside %s is %s", show(l), show(inner))
		}
	})
}
