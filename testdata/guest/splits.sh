# Native code, Java and Python have their true shares within 3 points, and whole stacks.
. testdata/guest/lib/runtimes.sh

for bpf in on off; do
	echo "new c cpu-clock hz=499 bpf=$bpf pid=$$ replace" >/prof/ctl
	burn 4000
	echo stop c >/prof/ctl
	stacks ';work[; ]' ';hot[; ]' 72 78
	stacks ';work[; ]' ';cold[; ]' 22 28
	stacks ';(hot|cold)[; ]' '^_start;.*;main;work;' 99
done

has_samples() { (($(cat "$view/samples") >= $1)); }
start hotspot java -cp "$classes" Split
echo reset c >/prof/ctl
eventually has_samples 3000
echo stop c >/prof/ctl
stacks 'Split\.' ';Split.heavy[; ]' 67 73
stacks 'Split\.' ';Split.light[; ]' 27 33
stacks 'Split\.' "$whole.*;call_stub;Split.main" 99
stacks . "$whole" 99
finish

start cpython python3 "$workloads/jit/shop.py" split
finish
is "$(key bpf $view/status)" on
split Cart.total Cart.tax Cart.ship
