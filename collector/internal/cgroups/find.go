package cgroups

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/containers"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/refusal"
)

var runtimePrefix = regexp.MustCompile(`^[a-z-]+://`)

// Container returns the cgroup of the running container that has a name, or else an id that starts so.
func (h Hierarchy) Container(name string) (string, error) {
	if h.mount == "" {
		return "", h.notMounted()
	}
	// As docker inspect writes a name, and kubectl an id: /web, containerd://ID.
	name = strings.TrimPrefix(runtimePrefix.ReplaceAllString(name, ""), "/")
	var named, byID []containers.Labels
	var names []string
	last := "" // a walk gives a cgroup's descendants just after it
	h.walk(func(_ uint64, cgroup string) {
		if last != "" && strings.HasPrefix(cgroup, last+"/") {
			return
		}
		found, _ := containers.Identify(cgroup, h.supervisor(0))
		if found.Container == label.Host || len(h.Members(cgroup)) == 0 {
			return
		}
		last, names = cgroup, append(names, found.Container)
		if found.Container == name && found.Named() {
			named = append(named, found)
		} else if label.StartsID(found.ID, strings.ToLower(name)) {
			byID = append(byID, found)
		}
	})
	if len(named) == 0 {
		named = byID
	}
	switch len(named) {
	case 0:
		return "", refusal.New(refusal.NotFound, "no running container is called %s%s", name, adviceOr(name, names, "containers"))
	case 1:
		return named[0].Cgroup, nil
	}
	var choices []string
	for _, c := range named[:min(len(named), mostChoices)] {
		switch {
		case c.ID == "":
			choices = append(choices, "cgroup="+c.Cgroup)
		case c.Pod == "":
			choices = append(choices, "container="+label.ShortID(c.ID))
		default:
			choices = append(choices, fmt.Sprintf("container=%s (in %s)", label.ShortID(c.ID), c.Pod))
		}
	}
	return "", refusal.New(refusal.Invalid, "%s stands for %d containers; choose one, such as %s", name, len(named), strings.Join(choices, " or "))
}

const mostChoices = 5

func adviceOr(name string, names []string, table string) string {
	if advice := refusal.DidYouMean(name, names); advice != "" {
		return advice
	}
	return "; the file " + table + " lists those with samples"
}

// Service returns the cgroup of a systemd unit. Where samples do not carry that, it returns the unit's processes instead.
func (h Hierarchy) Service(name string) (cgroup string, pids []int32, err error) {
	units := h
	if h.lacksUnits {
		units = mounted("name=systemd")
	}
	if units.mount == "" {
		return "", nil, h.notMounted()
	}
	var names []string
	units.walk(func(_ uint64, at string) {
		unit := containers.FromPath(at).Service
		if unit == label.NoService || !strings.HasSuffix(path.Base(at), path.Base(unit)) {
			return
		}
		names = append(names, unit)
		if cgroup == "" && (unit == name || unit == name+".service") {
			cgroup = at
		}
	})
	if cgroup == "" {
		if !strings.Contains(path.Base(name), ".") {
			name += ".service"
		}
		return "", nil, refusal.New(refusal.NotFound, "no running unit is called %s%s", name, adviceOr(name, names, "services"))
	} else if !h.lacksUnits {
		return cgroup, nil, nil
	}
	if pids = slices.Compact(slices.Sorted(slices.Values(units.Members(cgroup)))); len(pids) == 0 {
		return "", nil, refusal.New(refusal.NoProcess, "the unit %s has no processes; start it first", name)
	}
	return "", pids, nil
}
