# The frames of HotSpot that are hard to unwind, in each tier. Each method of Shapes has one possible caller.
. testdata/guest/lib/runtimes.sh
: "${java:=java}"
[[ ${classes:-} ]] || javac -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -d "${classes:=$work}" "$workloads"/java/{Shapes,Lifetime}.java

for tier in -Xint -XX:TieredStopAtLevel=1 '-XX:-TieredCompilation -XX:CompileThreshold=1000' '-XX:+UseZGC -Xmx64m'; do
	start hotspot $java $tier -cp "$classes" Shapes
	sample Shapes.turn 3000
	stacks . "$whole" 99
	stacks 'Shapes.turn' ';call_stub;Shapes.main;Shapes.loop;Shapes.turn' 99
	grep -Fv '[unknown]' "$view/stacks" | tr ' ' ';' | awk -F';' '{ for (i = 2; i < NF; i++) print $(i - 1), $i }' | sort -u >"$work/calls"
	sampled=0
	while read -r callers callees; do
		if grep -Eq " ($callees)$" "$work/calls"; then sampled=$((sampled + 1)); fi
		grep -E " ($callees)$" "$work/calls" | { grep -Ev "^($callers|.truncated.) " || true; } | lacks .
	done <<-'END'
		Shapes.loop Shapes.turn
		Shapes.turn Shapes.(dispatch|outer|lambdas|handles|intrinsics|allocates|catches)
		Shapes.dispatch Shapes.*area
		Shapes.outer Shapes.middle
		Shapes.middle Shapes.計算𝛑
		Shapes.lambda.lambdas.0 Shapes.underLambda
		java.lang.invoke.* Shapes.underHandle
		Shapes.catches Shapes.fails
	END
	within $sampled 4 8 # a compiler may inline the others
done
