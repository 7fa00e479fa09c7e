# proffs run prints a report on stderr, and can write a file and save a session.
# Runs alone, on one CPU.
exits 0 proffs run -- sh -c 'echo out; echo err >&2; burn 600'
is "$(cat stdout) $(head -1 stderr)" 'out err'
within "$(hot_share stderr)" 65 85
exits 0 proffs run --hz 100 --report samples burn 500
within "$(cat stderr)" 40 100
exits 0 proffs run --report ../samples -- true # what passes the check before the run can be read after it
exits 0 proffs run --report under/hot/callers -- burn 100
is "$(pct work stderr)" 100

# Tracepoints, probes and wait take every event, unless --hz says otherwise.
for event in syscalls:sys_enter_getpgid "uprobe:$(command -v burn):probed"; do
	exits 0 proffs run --event "$event" --report under/probed/samples -- burn calls 123
	is "$(cat stderr)" 123
done
exits 0 proffs run --event wait --report under/nap/samples -- burn nap 300
within "$(cat stderr)" 290 60000
exits 0 proffs run --event page-faults --report status -- true
is "$(key event stderr) $(key hz stderr)" 'page-faults 999'
exits 0 proffs run --event syscalls:sys_enter_getpgid --hz 10 --report status -- true
is "$(key hz stderr)" 10

# -o takes its format from the extension, and its view from --report.
cp "$(command -v burn)" other
for format in txt json folded svg pprof; do
	exits 0 proffs run --report process/burn/methods -o out.$format -- sh -c 'burn 60; ./other calls 200000'
	has ' hot$' stderr
done
has ' burn +hot$' out.txt
has '"method": "hot"' out.json
has ';main;work;hot [0-9]+$' out.folded
has '<svg' out.svg
zcat <out.pprof | strings >out.strings
has hot out.strings
lacks probed <(cat out.{txt,json,folded,svg,strings})
exits 0 proffs run --report processes -o OUT.JSON -- burn 50
has '"name": "burn"' OUT.JSON

# A terminal gets twenty rows; a file gets them all.
many='for i in $(seq 30); do burn 20; done'
script -qec "proffs run --report processes -o all.txt -- sh -c '$many'" /dev/null </dev/null >terminal
is "$(grep -vc '^#' terminal)" 20
has '^# the first 20 rows of [3-6][0-9]' terminal
within "$(grep -vc '^#' all.txt)" 30 63 # a child that is sampled before its exec has two

# The command has the caller's limits, descriptors, ignored signals and environment, and none of ours.
inherited='ulimit -Sa; ls /proc/$$/fd; grep -E "^Sig(Ign|Blk)" /proc/self/status; env -u _ | sort; cat; cat <&5'
with_odd_state() (
	ulimit -Sn 500
	trap '' HUP
	"$@" bash -c "$inherited" <<<input 5<<<five 2>stderr
)
with_odd_state env >plain
with_odd_state proffs run -- >profiled
diff plain profiled

# An ordinary user needs nothing more, and has sessions of their own.
exits 0 as bob proffs run --save mine -o bob.folded -- burn 300
within "$(hot_share stderr)" 65 85
has ';main;work;hot ' bob.folded
test -f /home/bob/.local/state/proffs/mine.proffs
as bob proffs cat mine/methods | has ' hot$'
exits 0 as bob env XDG_STATE_HOME=/tmp/state proffs run --save mine -- true
test -f /tmp/state/proffs/mine.proffs
exits 125 as bob proffs run --event sched:sched_switch -- true
has 'root|sudo|CAP_|perf_event_paranoid' stderr
