# proffs top in a real terminal.
export LC_ALL=C.UTF-8
tmux() { command tmux -u -f /dev/null -S /tmp/tmux "$@"; }
screen() { tmux capture-pane -p "$@"; }
on_screen() { screen | grep -Ec -- "$1" >/dev/null; }
shows() { for pattern; do (eventually on_screen "$pattern") || fail "the screen is:"$'\n'"$(screen)"; done; }
press() { tmux send-keys -- "$@"; }
enter() { tmux send-keys -l -- "$1" && press Enter; }
# The shell prints the exit status, and whether the terminal's modes are as before.
runs=0
top() { enter "clear; $1; echo \"run $((++runs)): status \$? \$(stty -g | cmp - /tmp/modes && echo restored).\""; }
ended() {
	shows "run $runs: status $1 restored\.$"
	is "$(tmux display -p '#{alternate_on} #{cursor_flag}')" '0 1'
}
colours='\[([0-9]+;)*([34][0-8]|9[0-7]|10[0-7])[;m]'

tmux new-session -d -x 80 -y 24 'bash --norc'
enter 'stty -g >/tmp/modes'

exits 1 proffs top nothing
has 'no session "nothing"' stderr
exits 1 proffs top /tmp
has 'neither in a mount' stderr
exits 2 proffs top -d 0 /prof
has '100ms or more' stderr
exits 2 proffs top -p 1
has '/prof/process/PID' stderr

exits 1 proffs top
has 'proffs is not mounted' stderr
proffs mount /prof
echo 'set hz=999' >/prof/counters/default/ctl
echo "new faults page-faults period=1 stacks=off pid=$$" >/prof/ctl

# It follows what runs, from programs to source and back.
top 'proffs top -d 0.2'
shows '^/prof/last/5s/methods' 'samples of cpu-clock'
press w w w P
shows '^/prof/programs'
burn 400
shows ' burn$'
press / && enter burn
shows '/burn: 1 found'
press Enter
shows '^/prof/process/burn/methods' ' burn +hot$' ' burn +cold$'
has "$colours" <(screen -e)
press Enter
shows '/method/hot/callers' '100.00 burn +work$'
press e
shows '^/prof/process/burn/under/work/callees' ' hot$'
press s
shows '/method/hot/source' 'void hot\(long ms\)'
press a
shows '/method/hot/asm' 'burn.c:12'
press Left Left Left Left
shows '^/prof/process/burn/methods'
press '?'
shows 'against the time before' 'q +quit'
press Enter

# Time, counters and the past.
press A
shows '^/prof/process/burn/activity' ' rate +time '
press / && enter burn # by now its row may be off the screen
shows ' burn ■+$'
press g Space G Enter
shows '^/prof/time/[0-9]+\.\.[0-9]+/process/burn/methods' ' hot$'
press b
shows '/against/ago/[0-9]+s/methods' 'delta .* z ' ' hot$'
press b p
shows '^/prof/past/time/.*/methods' ' hot$'
press p x
shows 'running +page-faults +faults$'
press / && enter faults && press Enter
shows '^/prof/counters/faults/time/' 'samples of page-faults'

# A resize, and a path that the daemon refuses.
tmux resize-window -x 130 -y 40
shows ' total +total_pct '
is "$(screen | sed -n '40s/ .*//p')" '?'
tmux resize-window -x 10 -y 3
tmux resize-window -x 80 -y 24
press : C-u && enter last/5
shows 'is not a length of time'
press C-z
shows 'Stopped'
top fg
shows 'is not a length of time'
press q
ended 0

# Names stay text.
names=($'\e[2J\e]0;x\a\n' '[red]<b>%s' '漢字のなまえ')
for name in "${names[@]}"; do cp /usr/local/sbin/burn "/tmp/$name" && "/tmp/$name" 100; done
top 'NO_COLOR=1 proffs top /prof/last/1h/programs'
shows ' 1 \\033\[2J\\033]0;x\\007\\012$' ' 1 \[red]<b>%s$' ' 1 漢字のなま$'
lacks "$colours" <(screen -e)
has '\[(0;)?7m' <(screen -e) # the cursor still shows
press / && enter 漢字 && press Enter
shows '^/prof/last/1h/process/漢字のなま/methods' '漢字のなまえ +hot$'
press C-c
ended 0

# A pipe gets the file, from a mount, a session, its file or the past.
printf '%s\n' stop 'save kept' >/prof/ctl
is "$(proffs top)" "$(cat /prof/last/5s/methods)"
is "$(cd /prof/process/burn && proffs top)" "$(cat /prof/last/5s/process/burn/methods)"
is "$(proffs top /prof/counters)" "$(ls /prof/counters)"
cat /prof/earlier 2>/dev/null && fail 'it exists'
proffs top /prof/samples/x/methods 2>stderr && fail 'it printed a table'
has 'not a directory' stderr
ln -s /prof/process link
is "$(proffs top link/burn/last/1h/threads/)" "$(cat /prof/process/burn/threads)"
cp /var/lib/proffs/kept.proffs 'sent here.proffs'
for source in kept /prof/sessions/kept './sent here.proffs'; do is "$(proffs top "$source")" "$(proffs cat kept/methods)"; done
proffs top /prof/past/process/burn | has ' hot$'
proffs __complete top ke 2>/dev/null | has '^kept$'
top "proffs top 'sent here.proffs/process/burn'"
shows '^sent here.proffs/process/burn/methods' ' hot$'
kill "$(pgrep -f '^proffs top')"
ended 143

top 'proffs top /prof/tier/fast'
ended 1
shows 'is not a tier'
top 'TERM=nonesuch proffs top'
ended 1
shows 'cannot draw on this terminal'
top 'setpriv --reuid bob --regid bob --clear-groups proffs top /prof/past'
ended 1
shows 'use sudo'

# Keys work while the daemon hangs, and a mount that goes away ends it, on any screen.
daemon=$(key pid /prof/status)
top 'proffs top /prof/sessions/kept/process/burn'
shows ' hot$'
kill -STOP "$daemon"
press T '?'
shows 'against the time before'
kill -CONT "$daemon"
eventually umount /prof 2>/dev/null
ended 1
shows 'the mount is gone: it was unmounted'
eventually gone "$daemon"

proffs mount /prof
top 'proffs top'
shows 'samples of cpu-clock'
kill -KILL "$(key pid /prof/status)"
ended 1
shows 'the mount is gone: its daemon has ended'
exits 1 proffs top
has 'its daemon has ended' stderr
umount /prof
top 'proffs top past/process/burn'
shows '^past/last/1h/process/burn/methods' ' hot$'
press q
ended 0
tmux kill-server
