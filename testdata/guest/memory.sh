# alloc and heap count each allocation once, with its stack, or are refused with the version that they need.
cp -L /lib/*-linux-gnu/libc.so.6 .
run() { LD_LIBRARY_PATH=$PWD proffs run --event "$1" --period 1 --max-overhead 100 --report stacks -- mallocs family </dev/null; }

if [[ $(uname -r) == @(5|6.1).* ]]; then
	exits 125 run heap
	has 'needs Linux 6\.10' stderr
	exit
fi
for event in alloc heap; do
	exits 0 run $event
	for method in malloc calloc realloc_of_null posix_memalign memalign; do
		is "$event $method $(grep -E "^_start;.*;family;by_$method " stderr | awk '{ all += $NF } END { print all }')" "$event $method 3000100"
	done
done
has ';maps_and_keeps_half 2097152$' stderr
lacks ';(frees|fails) ' stderr
