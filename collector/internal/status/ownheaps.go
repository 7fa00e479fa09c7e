package status

import (
	"fmt"
	"maps"
	"slices"

	"github.com/docker/go-units"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/store"
)

// ownHeapNotes has one for each runtime whose objects the counter cannot see. Under heap, the growth of that runtime's own
// heap is what the blocks that are held do not explain of its processes' growth.
func ownHeapNotes(k engine.Snapshot) (notes []string) {
	grown, explained, isGauge := map[string]int64{}, map[string]int64{}, k.Definition.Event.Kind.Traits().Gauge
	for _, heap := range k.OwnHeaps {
		grown[heap.Runtime] += heap.Latest - heap.First
	}
	delete(grown, "unknown") // a JIT with a perf map may well use malloc
	if isGauge && len(grown) > 0 {
		for row := range k.Samples.History.From(0) {
			if heap, ok := k.OwnHeaps[k.Samples.Processes.At(k.Samples.Tasks.At(row.Task).Process).Key]; ok && !isRuntimeHeap(k.Samples, row) {
				explained[heap.Runtime] += int64(row.Value)
			}
		}
	}
	size := func(bytes int64) string { return units.BytesSize(float64(max(bytes, 0))) }
	for _, runtime := range slices.Sorted(maps.Keys(grown)) {
		note := fmt.Sprintf("%s cannot see the objects in the heap that %s keeps for itself; ", k.Definition.Event.Name, runtime)
		if isGauge {
			note += fmt.Sprintf("that heap has grown by about %s, and ", size(grown[runtime]-explained[runtime]))
		}
		notes = append(notes, note+"the resident memory of its processes has grown by "+size(grown[runtime]))
	}
	return notes
}

func isRuntimeHeap(s *store.Snapshot, row *store.Row) bool {
	frame := s.Frames.At(s.Locations.At(s.Leaf(row.Stack)).First)
	return s.Texts.At(s.Methods.At(frame.Method).Name) == ingest.RuntimeHeap
}
