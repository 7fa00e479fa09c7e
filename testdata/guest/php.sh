# PHP's functions have their true shares, and their places among the native frames, with its JIT too.
. testdata/guest/lib/runtimes.sh
: "${php:=php -n -dzend_extension=opcache}"

for jit in off tracing; do
	command=($php -dopcache.{enable_cli=1,file_update_protection=0,jit_buffer_size=16M,jit=$jit})
	# This comes first since it waits until PHP has been read, and the next is over in a second.
	start php "${command[@]}" "$workloads/jit/turns.php"
	turns '^_start;.*;\{main\}@turns.php;'
	[[ $jit == off ]] || within "$(pct optimized "$view/method/spin/tiers")" 90 100

	start php "${command[@]}" "$workloads/jit/shop.php" mixed
	finish
	main='^_start;.*;\{main\}@shop.php;Shop.mixed;'
	stacks 'compares;.*spin' "${main}usort;.*;Shop.compares;Shop.spin" 97
	stacks 'innermost;.*spin' "${main}Shop.numbers;Shop.delegates;Shop.innermost;Shop.spin" 97
	stacks 'in_fiber;.*spin' "$whole.*;zend_call_function;Shop.in_fiber;Shop.spin" 97
	stacks 'Shop.matches;' "${main}Shop.matches;" 97
done
