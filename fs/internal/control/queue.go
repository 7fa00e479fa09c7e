package control

import (
	"context"
	"slices"
	"strings"
)

// Queues is where the commands of all ctl files wait for one another. The collector changes its counters one command at
// a time, and maps load one at a time, but a command that waited for their locks could not be withdrawn.
// Saves have a queue of their own, so that they hold up only the commands that would take their samples away.
type Queues struct{ counters, maps, saves queue }

// NewQueues returns empty queues.
func NewQueues() Queues {
	return Queues{counters: make(queue, 1), maps: make(queue, 1), saves: make(queue, 1)}
}

// queue admits one command at a time. A nil queue admits all.
type queue chan struct{}

// enter waits for the command's turn, and reports false if ctx is canceled first.
func (q queue) enter(ctx context.Context) bool {
	if q == nil {
		return ctx.Err() == nil
	}
	select {
	case q <- struct{}{}:
		if ctx.Err() == nil { // select picks either of two that are ready
			return true
		}
		q.leave()
	case <-ctx.Done():
	}
	return false
}

// pass waits until the commands ahead have finished, and reports false if ctx is canceled first.
func (q queue) pass(ctx context.Context) bool {
	entered := q.enter(ctx)
	if entered {
		q.leave()
	}
	return entered
}

func (q queue) leave() {
	if q != nil {
		<-q
	}
}

func counterQueue(q Queues, _ []string) queue { return q.counters }

func saveQueue(q Queues, _ []string) queue { return q.saves }

func mapQueue(q Queues, _ []string) queue { return q.maps }

// deleteQueue lets a session or a map be deleted at once.
func deleteQueue(q Queues, args []string) queue {
	if directory, _, nested := splitDeleted(args[0]); nested && !isCountersDir(directory) {
		return nil
	}
	return q.counters
}

// dropsSamples reports whether a command must let a save finish first. A save whose writer was interrupted takes its
// snapshot later, when that user may have gone on to a reset.
func dropsSamples(verb string, args []string) bool {
	isReplace := func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "replace") }
	return verb == "reset" || verb == "delete" || verb == "new" && slices.ContainsFunc(args, isReplace)
}
