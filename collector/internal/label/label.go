// Package label is the table of the text labels that a sample is tagged with, such as its thread's name and its cgroup.
//
// The store, sessions, views and the export loop over this table and name no label themselves. A new label is a
// constant and a row here, a value in ingest.Pipeline.OriginOf, and a row in fs/internal/report/labels.go.
package label

import (
	"path"
	"strings"
)

// Label is one kind of tag. Its number is its column in session files, so a new one goes last.
type Label uint8

// The labels.
const (
	Thread Label = iota // the thread's name when the sample was taken
	Cgroup              // the cgroup's path
	// These follow from the cgroup; see containers.Labels.
	Container
	ContainerID
	Pod
	Service

	Count = iota // of labels
)

// Values has a sample's value of each label.
type Values [Count]string

// Values that stand for no name.
const (
	Unknown   = "[unknown]" // it could not be found out
	Host      = "[host]"    // the Container of what is in none
	NoService = "[none]"
)

// Definition is a row of the table.
type Definition struct {
	Name    string // in views, and as a key in pprof files
	Default string // stored in place of an empty value

	// PerThread says that the label describes a thread, not its whole process. The export puts such a label on the
	// sample, and the others on the resource. Threads outside the PID namespace all share the value [outside].
	PerThread bool

	Attributes []Attribute // in the OTLP export
}

// Attribute is a key of OpenTelemetry's, and how its value follows from the labels. "" leaves a resource's out.
type Attribute struct {
	Key   string
	Value func(*Values) string
}

var table = [Count]Definition{
	Thread: {Name: "thread", PerThread: true, Attributes: []Attribute{{"thread.name", func(v *Values) string { return v[Thread] }}}},
	Cgroup: {Name: "cgroup", Default: Unknown, Attributes: []Attribute{{"process.linux.cgroup", procCgroupLine}, {"container.id", innermostID}}},

	Container:   {Name: "container", Default: Unknown, Attributes: []Attribute{{"container.name", containerName}, {"k8s.container.name", nameInPod}}},
	ContainerID: {Name: "container_id"},
	Pod:         {Name: "pod", Attributes: []Attribute{{"k8s.namespace.name", podNamespace}, {"k8s.pod.name", podName}}},
	// The conventions have no key for a unit. This is that of the Collector's systemd receiver.
	Service: {Name: "service", Default: Unknown, Attributes: []Attribute{{"systemd.unit.name", func(v *Values) string { return unmarked(v[Service]) }}}},
}

// Lookup returns a label's row, which must not be changed.
func Lookup(l Label) *Definition { return &table[l] }

// String returns the label's name.
func (l Label) String() string { return table[l].Name }

// Parse is the inverse of String.
func Parse(name string) (Label, bool) {
	for l := range Label(Count) {
		if l.String() == name {
			return l, true
		}
	}
	return 0, false
}

// procCgroupLine writes a path as /proc/PID/cgroup does. Markers such as [unknown] have no line.
func procCgroupLine(v *Values) string {
	if !path.IsAbs(v[Cgroup]) {
		return ""
	}
	return "0::" + v[Cgroup]
}

// unmarked drops a marker such as [host] or [other].
func unmarked(value string) string {
	if strings.HasPrefix(value, "[") {
		return ""
	}
	return value
}

func containerName(v *Values) string {
	if IsID(v[Container]) {
		return ""
	}
	return unmarked(v[Container])
}

func nameInPod(v *Values) string {
	if unmarked(v[Pod]) == "" {
		return ""
	}
	return containerName(v)
}

func podNamespace(v *Values) string {
	namespace, _, _ := strings.Cut(unmarked(v[Pod]), "/")
	return namespace
}

func podName(v *Values) string {
	_, name, _ := strings.Cut(v[Pod], "/")
	return name
}
