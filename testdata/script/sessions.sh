# A session is a file. proffs cat reads it with no mount, no privilege and none of the binaries.
cp "$(command -v burn)" program
exits 0 proffs run --save before -- ./program 300
cp stderr live
exits 0 proffs run --save after --report vs/before/methods -- ./program faults 20000
has '^# +delta_pct' stderr
rm program

is "$(proffs cat before/methods)" "$(cat live)"
proffs cat after/vs/before/methods | has '^ +-[0-9.]+ +0\.00 .* hot$'
proffs cat before/under/hot/callers before/counters/default/status >both
has ' work$' both
has '^hz 999$' both
proffs __complete cat '' 2>stderr | has '^before/$'

# Copying imports it, for another user or into a live mount.
install -D -o bob /var/lib/proffs/before.proffs /tmp/bobs/copy.proffs
is "$(as bob proffs cat --session-dir /tmp/bobs copy/methods)" "$(cat live)"
proffs mount --paused /prof
cp /tmp/bobs/copy.proffs /var/lib/proffs/
is "$(cat /prof/sessions/copy/methods)" "$(cat live)"

# What cannot be read is named, and the rest is still printed.
head -c 200 /var/lib/proffs/before.proffs >/var/lib/proffs/cut.proffs
exits 1 proffs cat befor/methods cut/methods before/metods before before/samples
has 'did you mean before' stderr
has 'cut.*(truncated|cut short|damaged|corrupt)' stderr
has 'did you mean methods' stderr
has 'directory' stderr
has '^[0-9]+$' stdout
exits 1 as bob proffs cat --session-dir /var/lib/proffs before/methods
has 'permission denied' stderr
exits 1 as bob proffs cat before/methods
has 'sudo proffs cat' stderr
exits 1 proffs cat /tmp/bobs/copy.proffs
has 'is a directory.*methods' stderr
is "$(proffs cat /tmp/bobs/copy.proffs/methods)" "$(cat live)"
exits 2 proffs cat
