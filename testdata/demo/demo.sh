#!/bin/bash
# What `make demo` shows: demo.sh BIN, where BIN holds proffs and matmul. It runs as root in PID and mount namespaces
# of its own, so it profiles nothing else and leaves nothing mounted.
set -eu
PATH=$(realpath "$1"):$PATH
scratch=$(mktemp -d)
trap 'if mountpoint -q "$scratch/prof"; then umount "$scratch/prof"; fi; rm -rf "$scratch"' EXIT
cd "$scratch"

show() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}

show 'proffs mount --session-dir sessions prof'
show 'echo set hz=999 > prof/counters/default/ctl'
show "echo new faults page-faults period=10 image=matmul > prof/ctl"
show 'matmul 2'
show 'echo stop > prof/ctl'
show 'head -5 prof/processes'
show 'head -5 prof/process/matmul/methods'
show 'cat prof/process/matmul/under/by_columns/callers'
show 'head -4 prof/process/matmul/lines'
show 'head -4 prof/counters/faults/process/matmul/methods'
show 'echo shutdown > prof/ctl'
show 'proffs cat --session-dir sessions previous/process/matmul/images'
