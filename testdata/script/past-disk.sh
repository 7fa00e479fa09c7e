# A disk that is full or read-only stops neither sampling nor live reads, and past/status says so.
mkdir disk
mount -t tmpfs -o size=1M disk disk
proffs mount --session-dir disk /prof
burn 200
eventually grep -q ' burn$' /prof/past/programs
dd if=/dev/zero of=disk/filler bs=4k 2>/dev/null || true
failing() {
	burn 100
	[[ $(key state /prof/past/status) == failing ]]
}
eventually failing
has '^problem .*no space left' /prof/past/status
has 'latest samples may be missing' /prof/past/methods
has ' hot$' /prof/methods

rm disk/filler
echo stop >/prof/ctl
is "$(cat /prof/past/process/burn/samples)" "$(cat /prof/process/burn/samples)"
is "$(key state /prof/past/status)" keeping
is "$(key unkept /prof/past/status)" 0

# The directory is made again if somebody removes it.
rm -r disk/past
echo start >/prof/ctl
cat /prof/past/samples >/dev/null
burn 100
has ' burn$' /prof/past/programs
daemon=$(key pid /prof/status)
echo shutdown >/prof/ctl
eventually gone "$daemon"

kept=$(proffs cat --session-dir disk past/samples)
mount -o remount,ro disk
proffs mount --session-dir disk /prof
burn 100
has ' hot$' /prof/methods
has '^problem .*read-only' /prof/past/status
has '^unkept [1-9]' /prof/past/status
is "$(cat /prof/past/samples)" "$kept"
