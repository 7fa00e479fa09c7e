# The config holds what ctl can say, and where sessions and debug files are. Only --config reads one.
cat >/etc/proffs.toml <<END
history = "10m"
inline = false
session_dir = "/srv/profiles"
debug_dirs = ["/srv/debug"]

[[counter]]
name = "default"
event = "cpu-clock"
hz = 499
pid = [$$]
kernel = false

[[counter]]
name = "faults"
event = "page-faults"
count-only = true
paused = true
END
proffs mount /plain
is "$(key history /plain/status) $(key hz /plain/status)" '1h 99'
umount /plain

mkdir -p /srv/debug/.build-id
cp "$(command -v burn)" stripped
id=$(readelf -n stripped | awk '/Build ID/ { print $3 }')
mkdir "/srv/debug/.build-id/${id:0:2}"
objcopy --only-keep-debug stripped "/srv/debug/.build-id/${id:0:2}/${id:2}.debug"
strip stripped

proffs mount --config /etc/proffs.toml /prof
is "$(key history /prof/status) $(key inline /prof/status) $(key hz /prof/status) $(key kernel /prof/status)" '10m off 499 off'
is "$(key state /prof/status) $(key state /prof/counters/faults/status)" 'running stopped'
./stripped 200
cat /prof/ctl >state
echo shutdown >/prof/ctl
proffs cat --session-dir /srv/profiles previous/process/stripped/methods | has ' hot$'

# As Windows saves it, and from a pipe. Flags win over the config, and --paused holds for every counter.
proffs mount --config <(printf '\xef\xbb\xbf' && sed 's/$/\r/' /etc/proffs.toml) --paused --session-dir /srv/other /prof
is "$(key state /prof/status) $(key session_dir /prof/status)" 'stopped /srv/other'
echo start default >/prof/ctl
is "$(cat /prof/ctl)" "$(cat state)"
echo shutdown >/prof/ctl

# broken TEXT REASON: the mount fails with the line and the reason.
broken() {
	printf "$1" >bad.toml
	exits 1 proffs mount --config bad.toml /prof
	has "bad.toml:$2" stderr
	is "$(mounts)" 0
}
counter='[[counter]]\nname = "a"\nevent = "page-faults"\n'
broken '\nhistroy = "1h"\n' '2: unknown key "histroy"; did you mean history'
broken 'jit = true\nhistory = 1h\n' '2: .*TOML'
broken 'jit = true\nhistory = 60\n' '2: history=60: not a duration'
broken '# who\ngroup = "nobody-at-all"\n' '2: .*nobody-at-all'
broken "${counter}hz = 0\n" '4: counter a: hz=0: out of range'
broken "${counter}pid = [\n  4000000,\n]\n" '4: counter a: .*4000000'
broken "${counter}"'[[counter]]\nname = "b"\nevent = "page-fualts"\n' '6: counter b: .*did you mean page-faults'
broken "${counter}hz = 9\nperiod = 9\n" '1: counter a: .*give one'
broken '\n[export]\n' '2: url: it is missing.*OTEL_EXPORTER_OTLP_ENDPOINT'
broken '[export]\nurl = "ftp://localhost"\n' '2: .*https'
exits 1 proffs mount --config none.toml /prof
has 'cannot read the config: .*none.toml' stderr
