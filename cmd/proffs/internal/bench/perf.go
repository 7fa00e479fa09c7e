package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// comparedHz is the sampling rate of the scenarios that compare proffs with perf.
const comparedHz = 999

func (b *bench) perfData() string { return filepath.Join(b.dir, "perf.data") }

// perfRecord runs a job under perf record, and returns the usage of perf alone, with its rings. The options say where
// the data goes; stdout is for "-o -", and otherwise nil.
func perfRecord(j *job, stdout *os.File, options ...string) usage {
	controlRead, controlWrite, err := os.Pipe()
	check(err)
	defer controlWrite.Close()
	ackRead, ackWrite, err := os.Pipe()
	check(err)
	defer ackRead.Close()

	cmd := exec.Command("perf", append([]string{
		"record", "-q", "-e", "cpu-clock", "-F", strconv.Itoa(comparedHz), "-p", j.pid(),
		"--call-graph", "dwarf,32768", // proffs's default without BPF
		// The reports need none of this work. Collecting build ids would read the whole recording once more.
		"--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--synth=mmap",
		"--delay=-1", "--control", "fd:3,4", // perf acknowledges "enable" once it is sampling
	}, options...)...)
	cmd.ExtraFiles = []*os.File{controlRead, ackWrite}
	if stdout != nil {
		cmd.Stdout = stdout
	}
	perf := start(cmd)
	controlRead.Close()
	ackWrite.Close()
	must(controlWrite.WriteString("enable\n"))
	if _, err := ackRead.Read(make([]byte, 16)); err != nil {
		perf.wait() // reports why perf has ended
		check(err)
	}
	rings := ringsMB(cmd.Process.Pid)
	j.run()
	used := perf.wait() // perf exits when its target does
	used.peakMB += rings
	return used
}
