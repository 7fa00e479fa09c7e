# Native code, Java and Python have their true shares within 3 points, and whole stacks.
. testdata/guest/lib/runtimes.sh

for bpf in on off; do
	command turns >/dev/null &
	pid=$!
	echo "new c cpu-clock hz=999 ring=32M bpf=$bpf pid=$pid replace" >/prof/ctl
	turns '^_start;.*;main;'
done

start cpython python3 "$workloads/jit/turns.py"
turns '^_start;.*;<module>@turns.py;'

start hotspot java -cp "$classes" Split
sample 'Split\.(heavy|light)' 3500
stacks 'Split\.' ';Split.heavy[; ]' 67 73
stacks 'Split\.' ';Split.light[; ]' 27 33
stacks . "$whole" 99
stacks 'Split\.' ';call_stub;Split.main' 99
