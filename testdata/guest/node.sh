# JavaScript's functions have their true shares in each of V8's tiers, and short ones skip no caller.
. testdata/guest/lib/runtimes.sh
: "${node:=node}"
main='^_start;.*;Module._compile;.anonymous.@shop.js:1;'

# advance N runs the process's next workload alone.
advance() {
	echo reset c >/prof/ctl
	echo >&3
	said "waiting $1"
}

for tier in 'interpreted --no-opt --no-sparkplug' 'baseline --no-opt --always-sparkplug' 'optimized --opt'; do
	start v8 $node --single-threaded ${tier#* } "$workloads/jit/turns.js"
	turns '^_start;.*;Module._compile;.anonymous.@turns.js:1[; ]'
	within "$(pct "${tier%% *}" "$view/method/spin/tiers")" 90 100

	start v8 $node --single-threaded ${tier#* } "$workloads/jit/shop.js" calls mixed nothing
	advance 1
	stacks . "$whole" 99
	lacks 'shop.js:1;(first|Second|third)|calls;(Second|third)|first;third' "$view/stacks"

	advance 2
	stacks ';each;spin' "${main}mixed;.*each;spin" 95
	stacks ';Order;spin' "${main}mixed;Order;spin" 95
	stacks ';deflate[; ]' "${main}mixed;compresses;.*processChunkSync;" 95
	finish
done
