package view

import "github.com/proffs/proffs/collector/internal/label"

// Label is a kind of text that every sample is tagged with. Its String is its name: "thread" for the thread's name,
// "cgroup" for the cgroup's path, and "container", "container_id", "pod" and "service". Later releases add more.
// ParseLabel is the way to get one.
type Label = label.Label

// ParseLabel is the inverse of a label's String.
func ParseLabel(name string) (Label, bool) { return label.Parse(name) }

// LabelRow is the samples that have one value of a label.
type LabelRow struct {
	Weight
	Text  string
	Other bool
}

type labelFilter struct {
	label Label
	match Match
}

// Label keeps the samples whose value of a label matches.
func (v View) Label(l Label, m Match) View { v.labels = with(v.labels, labelFilter{l, m}); return v }

// ByLabel returns a row for each value of a label.
func (v View) ByLabel(l Label) []LabelRow {
	q := v.query()
	var values grouping[string, LabelRow]
	for task, weight := range q.byTask().all {
		text := q.text(q.Tasks.At(task).Labels[l])
		values.row(text, LabelRow{Text: text, Other: text == OtherName}).add(weight)
	}
	return values.rows
}

// Cgroups returns a row for each cgroup.
func (v View) Cgroups() []CgroupRow {
	var rows []CgroupRow
	for _, row := range v.ByLabel(label.Cgroup) {
		rows = append(rows, CgroupRow{row.Weight, row.Text, row.Other})
	}
	return rows
}

// ContainerRow is the samples that have the same values of the labels container_id, pod and container. ID and Pod are ""
// where there is none. Each of the three may be a marker, and a container that was renamed has a row for each name.
type ContainerRow struct {
	Weight
	ID, Pod, Name string
}

// Containers returns a row for each container, and one called [host] for what is in none.
func (v View) Containers() []ContainerRow {
	q := v.query()
	var containers grouping[ContainerRow, ContainerRow]
	for task, weight := range q.byTask().all {
		labels := q.Labels(q.Tasks.At(task))
		key := ContainerRow{ID: labels[label.ContainerID], Pod: labels[label.Pod], Name: labels[label.Container]}
		containers.row(key, key).add(weight)
	}
	return containers.rows
}
