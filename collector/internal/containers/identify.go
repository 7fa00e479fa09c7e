package containers

import (
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/jit/foreign"
)

// supervisorTimeout bounds the wait for files that a user may have put on a filesystem that hangs.
const supervisorTimeout = 2 * time.Second

// Supervisor returns the nearest process in no container that one in a container's cgroup descends from, or 0. That is
// its conmon, its containerd shim or runc, which tell where their runtime keeps its files.
type Supervisor func(cgroup string) (pid int32)

// Identify returns the labels of a cgroup. It may block. They are not final if a container is just being started, or
// if a file could not be opened for a reason that passes.
func Identify(cgroup string, supervisor Supervisor) (l Labels, final bool) {
	return machineFiles().identify(cgroup, supervisor)
}

func (machine *files) identify(cgroup string, supervisor Supervisor) (l Labels, final bool) {
	if !path.IsAbs(cgroup) {
		return FromPath(cgroup), true
	}
	p := parsePath(cgroup, machine.runcNames())
	if p.id == "" {
		return p.labels(identity{}), !machine.unsettled
	}
	machine.unsettled = false // that was about other containers
	supervised := askSupervisor(supervisor(p.top), p)
	if supervised.found && supervised.root {
		return p.labels(supervised.identity), true
	}
	named, found := machine.find(p)
	switch {
	case found && p.user: // the user has given a cgroup the id of one of root's containers
		return parsedPath{cgroup: cgroup, unit: p.unit}.labels(identity{}), true
	case !found:
		named = identity{name: supervised.name} // a user's own files put nothing in a pod
	}
	return p.labels(named), found || supervised.found || !machine.unsettled && !supervised.unsettled
}

type supervisorAnswer struct {
	identity
	found, root, unsettled bool
}

func askSupervisor(pid int32, p parsedPath) supervisorAnswer {
	if pid == 0 {
		return supervisorAnswer{}
	}
	answer, _ := foreign.Within(supervisorTimeout, func() (a supervisorAnswer, err error) { // one that hangs tells nothing
		f, err := supervisorFiles(pid)
		if err == nil {
			a.identity, a.found = f.find(p)
			a.root, a.unsettled = f.user.UID == 0, f.unsettled
		}
		return a, err
	}, func(supervisorAnswer) {})
	return answer
}

// identity is what a runtime calls a container. Each part is "" if the runtime has none, or one that is not a name.
type identity struct{ name, pod string }

// No runtime allows more than this, so no name can look like a marker, a path or a second column.
var nameSyntax = regexp.MustCompile(`^\w[\w.+-]{0,252}$`)

func validName(name string) string {
	if !nameSyntax.MatchString(name) {
		return ""
	}
	return name
}

// called refuses a name that could be taken for another container's id.
func called(name string) identity {
	if label.IsID(name) {
		return identity{}
	}
	return identity{name: validName(name)}
}

func inPod(namespace, pod, name string) identity {
	named := called(name)
	if validName(namespace) != "" && validName(pod) != "" {
		named.pod = namespace + "/" + pod
	}
	return named
}

// fromEngineName reads a name in Docker, Podman or CRI-O. For the kubelet that is k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT.
// Anyone can choose such a name, so it counts only in the cgroup of the pod with that UID.
func fromEngineName(name string, p parsedPath) identity {
	if part := strings.Split(name, "_"); len(part) >= 6 && part[0] == "k8s" && p.podUID != "" && part[4] == p.podUID {
		return inPod(part[3], part[2], part[1])
	}
	return called(name)
}
