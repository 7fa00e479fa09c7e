package procs

import (
	"sync"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
)

const (
	// readTimeout is how long a read of /proc is waited for. It can block on the process's memory lock or its pages.
	readTimeout = 2 * time.Second
	maxReadings = 1024 // under way at once
	maxReaders  = 16   // of those, in a system call
	scanWorkers = 4
)

// request says what to read of a process.
type request struct {
	process *Process // who asked; nil in a scan. The reader does not touch it.
	pid     int32
	layout  bool // its mappings and threads
	cmdline bool
}

// reader reads /proc in the background.
type reader struct {
	slots chan struct{}

	mu       sync.Mutex // guards the fields below
	inFlight map[*request]Time
	finished []reading
}

func (r *reader) init() {
	r.slots, r.inFlight = make(chan struct{}, maxReaders), map[*request]Time{}
}

func (r *reader) start(q request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.inFlight) >= maxReadings {
		r.finished = append(r.finished, reading{request: q, failed: true})
		return
	}
	r.inFlight[&q] = perf.Now()
	go func() {
		r.slots <- struct{}{}
		result := read(q)
		<-r.slots
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.inFlight, &q)
		r.finished = append(r.finished, result)
	}()
}

func (r *reader) add(results ...reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = append(r.finished, results...)
}

func (r *reader) take() []reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	finished := r.finished
	r.finished = nil
	return finished
}

func (r *reader) busy(askedBy Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	hung := perf.Now() - Time(readTimeout)
	for _, asked := range r.inFlight {
		if asked <= askedBy && asked > hung {
			return true
		}
	}
	for i := range r.finished {
		if r.finished[i].from <= askedBy {
			return true
		}
	}
	return false
}

// findGone asks only the kernel's table of PIDs, which cannot block.
func (r *reader) findGone(pids []int32) {
	for _, pid := range pids {
		from := perf.Now()
		if IsFree(pid) {
			r.add(reading{request: request{pid: pid}, from: from, to: perf.Now(), gone: true})
		}
	}
}

func scan(pids []int32) []reading {
	return inParallel(pids, func(pid int32) reading { return read(request{pid: pid, layout: true}) })
}

// inParallel returns when all jobs are done, or when none has finished for readTimeout.
func inParallel[Job, Result any](jobs []Job, do func(Job) Result) []Result {
	todo, done := make(chan Job, len(jobs)), make(chan Result, len(jobs))
	for _, job := range jobs {
		todo <- job
	}
	close(todo)
	for range min(scanWorkers, len(jobs)) {
		go func() {
			defer func() { _ = recover() }() // of a parser; its job then counts as one that hangs
			for job := range todo {
				done <- do(job)
			}
		}()
	}
	var results []Result
	for range jobs {
		select {
		case result := <-done:
			results = append(results, result)
		case <-time.After(readTimeout):
			return results
		}
	}
	return results
}
