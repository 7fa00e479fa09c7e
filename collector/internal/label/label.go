// Package label is the table of the text labels that a sample is tagged with, such as its thread's name and its cgroup.
//
// The store, sessions, views and the export loop over this table and name no label themselves. A new label is a
// constant and a row here, a value in ingest.Pipeline.OriginOf, and a row in fs/internal/report/labels.go.
package label

import "path"

// Label is one kind of tag. Its number is its column in session files, so a new one goes last.
type Label uint8

// The labels.
const (
	Thread Label = iota // the thread's name when the sample was taken
	Cgroup              // the cgroup's path

	Count = iota // of labels
)

// Values has a sample's value of each label.
type Values [Count]string

// Unknown is the value of a label that could not be found out, or that a session is too old to have.
const Unknown = "[unknown]"

// Definition is a row of the table.
type Definition struct {
	Name    string // in views, and as a key in pprof files
	Default string // stored in place of an empty value

	// PerThread says that the label describes a thread, not its whole process. The export puts such a label on the
	// sample, and the others on the resource. Threads outside the PID namespace all share the value [outside].
	PerThread bool

	Attribute      string                    // the key in the OTLP export
	AttributeValue func(value string) string // required; "" leaves a resource's attribute out
}

var table = [Count]Definition{
	Thread: {Name: "thread", PerThread: true, Attribute: "thread.name", AttributeValue: unchanged},
	Cgroup: {Name: "cgroup", Default: Unknown, Attribute: "process.linux.cgroup", AttributeValue: procCgroupLine},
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

func unchanged(value string) string { return value }

// procCgroupLine writes a path as /proc/PID/cgroup does. Markers such as [unknown] have no line.
func procCgroupLine(cgroup string) string {
	if !path.IsAbs(cgroup) {
		return ""
	}
	return "0::" + cgroup
}
