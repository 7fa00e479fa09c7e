# Profiles the workloads that say "ready". A script has one mount, so that a runtime's files are read only once.
workloads=$PWD/testdata/workloads
work=$(mktemp -d)
proffs mount --paused /prof
trap 'echo shutdown >/prof/ctl; rm -r "$work"' EXIT
echo 'set memory=1G' >/prof/ctl
view=/prof/counters/c

# start SOURCE COMMAND... sets $pid, and returns once that source reads the process. An emulated verifier takes seconds.
start() {
	rm -f "$work/input" "$work/output"
	mkfifo "$work/input"
	"${@:2}" <"$work/input" >"$work/output" &
	pid=$!
	exec 3>"$work/input"
	said ready
	echo "new c cpu-clock hz=999 ring=32M pid=$pid replace" >/prof/ctl
	eventually grep -qs "^source $1" "/prof/jit/$pid/status"
}

said() { eventually grep -qs "^$1" "$work/output"; }

# finish lets the workload run to its end.
finish() {
	echo >&3
	exec 3>&-
	wait "$pid"
	echo stop c >/prof/ctl
}

# share AMONG WANT prints the percentage of the stacks that match AMONG which match WANT too, or 0 if there are none.
share() {
	{ grep -E -- "$1" "$view/stacks" || true; } >"$work/among"
	{ grep -E -- "$2" "$work/among" || true; } | awk 'FILENAME == "-" { part += $NF; next } { all += $NF }
		END { printf "%.1f\n", all ? 100 * part / all : 0 }' - "$work/among"
}

# stacks AMONG WANT LOW [HIGH] wants that percentage.
stacks() {
	local got
	got=$(share "$1" "$2")
	echo "$got% of /$1/ are /$2/"
	awk "BEGIN { exit !($got >= $3 && $got <= ${4:-100}) }" ||
		fail "want $3 to ${4:-100}%; the others:"$'\n'"$(grep -Ev -- "$2" "$work/among" | head)"
}

whole='^([^[]|\[unknown)'

has_stacks() { sleep 1 && (($({ grep -E -- "$1" "$view/stacks" || true; } | awk '{ sum += $NF } END { print sum + 0 }') >= $2)); }

# sample WANT COUNT takes so many stacks that match, once all has been read and compiled, and ends the workload.
sample() {
	eventually has_stacks "$1" 500
	echo reset c >/prof/ctl
	eventually has_stacks "$1" "$2"
	echo stop c >/prof/ctl
	kill "$pid"
	wait "$pid" || true
}

# turns MAIN [PREFIX] checks one of the workloads of that name, given how its stacks start.
turns() {
	sample "$1.*spin" 3500
	stacks . ";${2:-}most;" 57 63
	stacks . ";${2:-}some;" 27 33
	stacks . ";${2:-}least;" 7 13
	stacks . "$1" 99
}
