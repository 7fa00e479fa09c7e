// Package containers tells which container, pod and systemd unit a cgroup belongs to. It asks no socket: [FromPath]
// reads the cgroup's path alone, and [Identify] adds the names in the runtimes' files.
//
// A container can make cgroups below its own, and choose its annotations, labels and hostname. So a path is read from
// the root down, no further than its first container, and names come only from fields that the runtime itself sets.
package containers

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/proffs/proffs/collector/internal/label"
)

// Labels is the labels that follow from a cgroup.
type Labels struct {
	Cgroup    string
	ID        string // 64 digits; "" outside a container, and in one that has only a name
	Container string // its name, or else its short id
	Pod       string // NAMESPACE/NAME, or ""
	Service   string
}

// Apply sets these labels among a sample's.
func (l *Labels) Apply(to *label.Values) {
	to[label.Cgroup], to[label.ContainerID], to[label.Container], to[label.Pod], to[label.Service] = l.Cgroup, l.ID, l.Container, l.Pod, l.Service
}

// Named reports whether they are of a container that has more than its id.
func (l *Labels) Named() bool { return l.Container != label.Host && !label.IsID(l.Container) }

// FromPath returns what a cgroup's path tells by itself. A marker such as [unknown] stands for its container and unit too.
func FromPath(cgroup string) Labels {
	if !path.IsAbs(cgroup) {
		return Labels{Cgroup: cgroup, Container: cgroup, Service: cgroup}
	}
	return parsePath(cgroup, nil).labels(identity{})
}

// parsedPath is a cgroup's path, down to its outermost container.
type parsedPath struct {
	cgroup string
	top    string // the container's own cgroup, or ""
	id     string
	name   string // of a container that has no id
	podUID string
	unit   string
	user   bool // it is below a user's own systemd, where that user names the cgroups
}

var (
	podElement  = regexp.MustCompile(`(?:^|-)pod([0-9a-f_-]+)(?:\.slice|$)`)
	unitElement = regexp.MustCompile(`^_?([\w:.@\\-]+\.(?:service|scope|socket|mount|swap))$`) // systemd puts _ before a name that the kernel may use
	userManager = regexp.MustCompile(`^user@[0-9]+\.service$`)
	// These hold a whole system, which names the cgroups below.
	machineElement = regexp.MustCompile(`^(?:machine-.*\.scope|systemd-nspawn@.*\.service|lxc|lxc\.payload.*)$`)
)

// parsePath takes the names of the containers that have no id, by cgroup.
func parsePath(cgroup string, names map[string]string) parsedPath {
	p, end := parsedPath{cgroup: cgroup}, 0
	for element := range strings.SplitSeq(cgroup[1:], "/") {
		end += 1 + len(element)
		here := cgroup[:end]
		if m := podElement.FindStringSubmatch(element); m != nil && p.podUID == "" && !p.user && strings.Contains(here, "kubepods") {
			p.podUID = strings.ReplaceAll(m[1], "_", "-")
		}
		if isPodmanPod(here) {
			continue
		}
		if p.id = label.IDIn(element); p.id == "" {
			p.name = names[here]
		}
		if p.name == "" || strings.HasSuffix(element, ".scope") { // a container that is called x.service is no unit
			p.addUnit(element)
		}
		if p.id != "" || p.name != "" {
			p.top = here
			break
		} else if machineElement.MatchString(element) {
			break
		}
	}
	return p
}

// isPodmanPod reports whether a cgroup is that of a pod under Podman's cgroupfs driver. Its name looks like a container's id.
func isPodmanPod(cgroup string) bool {
	return strings.HasSuffix(path.Dir(cgroup), "/libpod_parent") && label.IsID(path.Base(cgroup))
}

// addUnit keeps the outermost unit, as systemd does. A user's unit follows its manager's name, so that it cannot pass
// for one of the system's.
func (p *parsedPath) addUnit(element string) {
	switch m := unitElement.FindStringSubmatch(element); {
	case m == nil:
	case p.unit == "":
		p.unit, p.user = m[1], userManager.MatchString(m[1])
	case userManager.MatchString(p.unit):
		p.unit += "/" + m[1]
	}
}

func (p parsedPath) labels(named identity) Labels {
	l := Labels{
		Cgroup: p.cgroup, ID: p.id, Pod: named.pod, Service: cmp.Or(p.unit, label.NoService),
		Container: cmp.Or(named.name, p.name, label.ShortID(p.id), label.Host),
	}
	if p.top != "" && p.podUID != "" {
		l.Pod = cmp.Or(l.Pod, label.Unknown)
	}
	return l
}
