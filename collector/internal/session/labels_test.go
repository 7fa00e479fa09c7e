package session

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

func TestLabelsKeepTheirColumns(t *testing.T) {
	columns := []string{"thread", "cgroup", "container", "container_id", "pod", "service"}
	for l := range label.Label(label.Count) {
		if int(l) >= len(columns) || columns[l] != l.String() {
			t.Errorf("the label %v is column %d of the tasks in saved files, which have %q: a new label goes last, "+
				"and is added to this list and to docs/session-format.md", l, firstLabelColumn+l, columns)
		}
	}
}

func labelled() (values label.Values, samples *store.Snapshot) {
	for l := range label.Label(label.Count) {
		values[l] = "a value of " + l.String()
	}
	s := store.New()
	s.Add(&store.Sample{Process: &store.Process{}, Labels: values, Count: 1})
	return values, s.Snapshot(store.Moment{})
}

func TestASessionHoldsEveryLabel(t *testing.T) {
	want, samples := labelled()
	s, err := readBytes(fileOf(t, &Session{Counters: []Counter{{Name: "c", Samples: samples}}}))
	if err != nil {
		t.Fatal(err)
	}
	if read := s.Counters[0].Samples; read.Labels(read.Tasks.At(0)) != want {
		t.Errorf("got %q, want %q", read.Labels(read.Tasks.At(0)), want)
	}
}

// withLabelColumns returns the body of a file whose one task has so many labels, all of them the given text.
func withLabelColumns(labels int, text string) *bytes.Buffer {
	var body bytes.Buffer
	e := &encoder{out: &body}
	for _, name := range []string{"first", "last"} {
		e.counter(&Counter{Name: name, Samples: &store.Snapshot{}})
		e.record(textsRecord, appendText(nil, textField, text), 1)
		e.entry(processesRecord, make([]uint64, len(columns(processesRecord)))...)
		e.endBlock()
		tasks := appendNumber(nil, lenField, 1)
		for column := range firstLabelColumn + labels {
			tasks = appendText(tasks, firstColumnField+protowire.Number(column), []byte{0})
		}
		e.record(tasksRecord, tasks, 1)
		e.record(textsRecord, appendText(nil, textField, "a later text"), 1)
	}
	return &body
}

func TestLabelsThatAreNewerThanTheFileFollowFromItsCgroups(t *testing.T) {
	if _, err := newDecoder(1 << 20).decode(withLabelColumns(1, "worker")); err == nil {
		t.Error("tasks without the cgroup, which every file has, were accepted")
	}
	id := strings.Repeat("0123abcd", 8)
	for cgroup, want := range map[string][4]string{
		"/system.slice/nginx.service":  {"[host]", "", "", "nginx.service"},
		"/docker/" + id:                {id[:12], id, "", "[none]"},
		"/kubepods/pod1234-abcd/" + id: {id[:12], id, "[unknown]", "[none]"},
		"[unknown]":                    {"[unknown]", "", "", "[unknown]"},
	} {
		s, err := newDecoder(1 << 20).decode(withLabelColumns(requiredLabels, cgroup))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range s.Counters {
			got := c.Samples.Labels(c.Samples.Tasks.At(0))
			if [4]string(got[label.Container:]) != want || got[label.Cgroup] != cgroup || c.Samples.Texts.At(1) != "a later text" {
				t.Errorf("%s has the labels %q, and %q as its second text", c.Name, got, c.Samples.Texts.At(1))
			}
		}
	}
}

// testdata/sessions/v1-containers.proffs is never written again.
func TestContainersSampleOpensForGood(t *testing.T) {
	s, err := NewDir(sampleDir).Open("v1-containers", nil)
	if err != nil {
		t.Fatal(err)
	}
	id, samples := strings.Repeat("0123abcd", 8), s.Counters[0].Samples
	for task, want := range [][4]string{{"app", id, "shop/cart", "[none]"}, {"[host]", "", "", "nginx.service"}} {
		if got := samples.Labels(samples.Tasks.At(store.TaskID(task))); [4]string(got[label.Container:]) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
