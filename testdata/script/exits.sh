# Every clean way to end the daemon unmounts it and leaves its samples in the session `previous`.
by_umount() { umount /prof; }
by_sigterm() { kill -TERM "$daemon"; }
by_sigint() { kill -INT "$daemon"; }
by_shutdown() {
	echo shutdown >/prof/ctl
	is "$(mounts)" 0 # this way has done it all when it returns
	proffs cat previous/process/by_shutdown/samples | has '^[1-9]'
}

for way in by_umount by_sigterm by_sigint by_shutdown; do
	proffs mount /prof & # a shell starts such a job with SIGINT ignored
	wait $!
	daemon=$(key pid /prof/status)
	cp "$(command -v burn)" $way
	./$way 200
	$way
	eventually gone "$daemon"
	is "$(mounts)" 0
	is "$(proffs cat previous/programs | grep -o 'by_[a-z]*$')" $way
done

# A daemon with no samples leaves `previous` alone. One in the foreground exits with 0, with a shell inside too.
proffs mount --foreground --paused /prof 2>log &
eventually grep -qs msg=mounted log
(cd /prof && kill $! && eventually gone $!)
wait $!
proffs cat previous/programs | has by_shutdown

# shutdown is refused if the samples cannot be saved; a signal cannot be, and says so.
proffs mount --foreground /prof 2>log &
eventually test -e /prof/ctl
burn 200
echo set disk=1K >/prof/ctl
refused shutdown 'No space left' 'cannot save the session previous.*reset'
kill $!
exits 1 wait $!
has 'cannot save the session previous' log
is "$(mounts)" 0
proffs cat previous/programs | has by_shutdown

# A live mount is refused and goes on; a dead one is cleared.
proffs mount /prof
daemon=$(key pid /prof/status)
exits 1 proffs mount /prof
has 'already mounted on /prof.*umount' stderr
is "$(key pid /prof/status)" "$daemon"
kill -KILL "$daemon"
eventually gone "$daemon"
exits 1 cat /prof/status
has 'not connected' stderr
proffs mount /prof
is "$(mounts) $(key state /prof/status)" '1 running'
