# Processes outside the daemon's PID namespace are one row, with no names and no stacks.
cp "$(command -v burn)" stranger
./stranger 600000 &
unshare --pid --fork --mount-proc bash -ec '
	proffs mount /prof
	burn 300
	until grep -q outside /prof/processes; do sleep 0.1; done
	echo stop >/prof/ctl
	cat /prof/processes >processes
	cat /prof/process/0/stacks >stacks'

has '^ +[0-9]+ +[0-9.]+ +0 \[outside\]$' processes
has ' burn$' processes
lacks stranger processes
is "$(sed 's/ [0-9]*$//' stacks)" '[outside]'
