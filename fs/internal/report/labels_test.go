package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

func TestEveryLabelOfTheCollectorHasAStep(t *testing.T) {
	traces := slices.Collect(fakeview.New([]fakeview.Sample{{Count: 1}}, 0, 0).Traces())
	if len(traces) != 1 || len(traces[0].Labels) == 0 {
		t.Fatalf("the traces of one sample: %v", traces)
	}
	for l := range traces[0].Labels {
		name := strings.TrimSuffix(view.Label(l).String(), "_id")
		if !slices.ContainsFunc(StepKinds(), func(kind StepKind) bool { return kind.Name == name }) {
			t.Errorf("no path selects by the label %s: add a row to labels()", name)
		}
	}
}

// Files that hold only cgroups have the marker as a container's name, and a live store has it as its id and pod too.
func TestAMarkerHasOneRowOfContainers(t *testing.T) {
	const outside = "[outside]"
	got := mergeContainers([]view.ContainerRow{
		{Weight: view.Weight{Samples: 3}, ID: outside, Pod: outside, Name: outside}, {Weight: view.Weight{Samples: 2}, Name: outside},
	})
	if want := []view.ContainerRow{{Weight: view.Weight{Samples: 5}, Name: outside}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
