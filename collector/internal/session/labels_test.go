package session

import (
	"bytes"
	"testing"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

func TestLabelsKeepTheirColumns(t *testing.T) {
	columns := []string{"thread", "cgroup"}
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

func TestALabelThatIsNewerThanTheFileIsUnknown(t *testing.T) {
	var body bytes.Buffer
	e := &encoder{out: &body}
	for _, name := range []string{"first", "last"} {
		e.counter(&Counter{Name: name, Samples: &store.Snapshot{}})
		e.record(textsRecord, appendText(nil, textField, "worker"), 1)
		e.entry(processesRecord, make([]uint64, len(columns(processesRecord)))...)
		e.endBlock()
		tasks := appendNumber(nil, lenField, 1)
		for column := firstColumnField; column <= firstColumnField+firstLabelColumn; column++ { // up to the thread's name
			tasks = appendText(tasks, column, []byte{0})
		}
		e.record(tasksRecord, tasks, 1)
		e.record(textsRecord, appendText(nil, textField, "a later text"), 1)
	}
	if _, err := decode(bytes.NewReader(body.Bytes()), 1<<20); err == nil {
		t.Error("tasks without the cgroup, which every file has, were accepted")
	}

	d := newDecoder(1 << 20)
	d.taskColumns = firstLabelColumn + 1 // as if the cgroup had been added later
	s, err := d.decode(&body)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range s.Counters {
		got := c.Samples.Labels(c.Samples.Tasks.At(0))
		if got[label.Thread] != "worker" || got[label.Cgroup] != label.Unknown || c.Samples.Texts.At(1) != "a later text" {
			t.Errorf("%s has the labels %q, and %q as its second text", c.Name, got, c.Samples.Texts.At(1))
		}
	}
}
