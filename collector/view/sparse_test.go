package view_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// A short stretch is read by following links, and the same samples alone by passes over tables.
func TestAShortStretchAnswersAsItsSamplesAloneDo(t *testing.T) {
	stretch := fakeview.Hour(20_000).Last(time.Minute)
	alone := view.Of(view.Extract(stretch))
	methods := func(v view.View) []view.MethodRow {
		return slices.SortedFunc(slices.Values(v.Methods()), func(a, b view.MethodRow) int { return strings.Compare(a.Image+a.Method, b.Image+b.Method) })
	}
	if got, want := methods(stretch), methods(alone); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%d methods differ from the %d of the samples alone", len(got), len(want))
	}
	got, want := stretch.Summary(), alone.Summary()
	if got.Since, got.HistoryFrom = want.Since, want.HistoryFrom; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
