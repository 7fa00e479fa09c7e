package report

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
)

const (
	absent        = "-" // the id or the pod of what has none
	shortIDDigits = 12
)

var (
	idStart = regexp.MustCompile(`^[0-9a-f]{4,}$`)
	wholeID = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

func containersOf(v view.View) []view.ContainerRow { return mergeContainers(v.Containers()) }

// mergeContainers leaves one row for each id, under the name that has most samples. Its id is a name only if it has no other.
func mergeContainers(found []view.ContainerRow) []view.ContainerRow {
	nameless := func(c view.ContainerRow) int {
		if strings.HasPrefix(c.ID, c.Name) || c.Name == view.OtherName {
			return 1
		}
		return 0
	}
	slices.SortFunc(found, func(a, b view.ContainerRow) int {
		return cmp.Or(cmp.Compare(nameless(a), nameless(b)), cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	var merged []view.ContainerRow
	positions := map[view.ContainerRow]int{}
	for _, c := range found {
		if c.ID == c.Name { // a marker, such as [outside], which files that hold only cgroups have as the name alone
			c.ID, c.Pod = "", ""
		}
		key := view.ContainerRow{ID: c.ID}
		if !wholeID.MatchString(c.ID) {
			key.Pod, key.Name = c.Pod, c.Name
		}
		if i, seen := positions[key]; seen {
			merged[i].Weight = plus(merged[i].Weight, c.Weight)
		} else {
			positions[key], merged = len(merged), append(merged, c)
		}
	}
	return merged
}

func containerRow(c view.ContainerRow) row {
	r := row{Weight: c.Weight, cells: []string{cmp.Or(c.ID, absent), cmp.Or(c.Pod, absent), c.Name}}
	switch {
	case wholeID.MatchString(c.ID):
		r.cells[0], r.path = c.ID[:shortIDDigits], at("container", c.ID[:shortIDDigits])
	case c.ID == "":
		r.path = atName("container", c.Name)
	}
	return r
}

func containerRows(v view.View) []row { return rowsOf(containersOf(v), containerRow) }

// containerViews has each container by its id and by its name.
func containerViews(v view.View) []row {
	return append(containerRows(v), labelRows(labelNamed("container"))(v)...)
}

// containerKeys pairs containers by pod and name, since each run has another id. Several of one name show no id.
func containerKeys(v view.View) keyedRows {
	var (
		rows []row
		keys []string
	)
	first := map[string]row{}
	for _, r := range containerRows(v) {
		pod, name := r.cells[1], r.cells[2]
		key := pod + " " + name
		if r.path = atName("container", name); pod != absent {
			r.path = at(atName("pod", pod)(), r.path())
		}
		if earlier, seen := first[key]; seen {
			earlier.cells[0] = absent
		} else {
			first[key] = r
		}
		rows, keys = append(rows, r), append(keys, key)
	}
	return withKeys(rows, keys)
}

// byContainer takes a name or else the start of an id. No name is 12 or more hex digits, but for a container's own id.
func byContainer(element pathname.Pattern) step {
	s, start := byLabel("container", element, element.Match), strings.ToLower(string(element))
	byName := s.filter
	isNamed := func(c view.ContainerRow) bool { return element.Match(c.Name) }
	hasID := func(c view.ContainerRow) bool { return idStart.MatchString(start) && strings.HasPrefix(c.ID, start) }
	s.filter = func(v view.View) view.View {
		all := containersOf(v)
		chosen, withID := keep(all, isNamed), keep(all, hasID)
		if len(withID) > 0 && (len(chosen) == 0 || len(start) >= shortIDDigits) {
			if chosen = withID; len(withID) > 1 {
				chosen = nil // the start is not unique
			}
		} else if len(chosen) == 0 || slices.ContainsFunc(chosen, func(c view.ContainerRow) bool { return !wholeID.MatchString(c.ID) }) {
			return byName(v)
		}
		ids := map[string]bool{} // which also have the samples from before a container had this name
		for _, c := range chosen {
			ids[c.ID] = true
		}
		return v.Label(labelNamed("container_id"), func(id string) bool { return ids[id] })
	}
	s.notes = func(q *query) (notes []string) {
		named := keep(containersOf(q.view), isNamed)
		if len(named) > 1 {
			notes = append(notes, fmt.Sprintf("%d containers are called %s: %s", len(named), element, listContainers(named)))
		}
		if !idStart.MatchString(start) {
			return notes
		}
		switch withID := keep(containersOf(q.Profile.View), hasID); {
		case len(withID) > 1 && q.summary.Samples == 0:
			notes = append(notes, fmt.Sprintf("%d ids start with %s; give more digits: %s", len(withID), start, listContainers(withID)))
		case len(withID) > 0 && len(named) > 0 && len(start) < shortIDDigits:
			notes = append(notes, fmt.Sprintf("%s is taken as a name; it also starts the id of %s", element, listContainers(withID)))
		}
		return notes
	}
	return s
}

func keep[T any](list []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !wanted(item) })
}

func listContainers(containers []view.ContainerRow) string {
	return strings.Join(largestViews(rowsOf(containers, containerRow)), ", ")
}

func podRows(v view.View) []row {
	return keep(labelRows(labelNamed("pod"))(v), func(r row) bool { return r.cells[0] != "" })
}

// byPod takes NAMESPACE/NAME, or a name in any namespace.
func byPod(name pathname.Pattern) step {
	s := byLabel("pod", name, func(pod string) bool {
		return name.Match(cmp.Or(pod, absent)) || pod != "" && name.Match(path.Base(pod))
	})
	s.names = withShortNames(lastCells(podRows), path.Base)
	s.notes = func(q *query) []string {
		if pods := podRows(q.view); len(pods) > 1 {
			return []string{fmt.Sprintf("%d namespaces have a pod %s: %s", len(pods), name, strings.Join(largestViews(pods), ", "))}
		}
		return nil
	}
	return s
}

// whereMostRan fills in the cgroup that has most of a view's samples, and what follows from that.
func whereMostRan(v view.View, info *view.ProcessInfo) {
	for _, key := range []struct {
		label string
		value *string
	}{{"cgroup", &info.Cgroup}, {"container", &info.Container}, {"pod", &info.Pod}, {"service", &info.Service}} {
		l := labelNamed(key.label)
		rows := v.ByLabel(l)
		if len(rows) == 0 {
			return
		}
		most := slices.MaxFunc(rows, func(a, b view.LabelRow) int { return cmp.Compare(a.Value, b.Value) }).Text
		*key.value, v = most, v.Label(l, func(value string) bool { return value == most })
	}
}
