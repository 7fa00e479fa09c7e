# The first five minutes with proffs. A process that was running before the mount is named like a new one.
# Runs alone, on one CPU.
cp "$(command -v burn)" postgres
./postgres 600000 &
server=$!

sudo proffs mount /prof
eventually grep -q ' hot$' /prof/process/postgres/methods
has " $server postgres$" /prof/processes
has 'main;work;hot [0-9]+$' /prof/process/postgres/stacks
has '^cmdline ./postgres 600000$' /prof/process/$server/status
kill $server

echo "new faults page-faults pid=$$" >/prof/ctl
burn faults 20000
has '/burn$' /prof/counters/faults/images

echo stop >/prof/ctl
is "$(key state /prof/status)" stopped

printf 'all: a b\na b:\n\tburn 200\n' >Makefile
exits 0 proffs run -- make -j2
has '^# samples +pct +total +total_pct +image +method$' stderr
within "$(hot_share stderr)" 55 85

# The mount describes itself.
has '^new NAME EVENT' /prof/help
has '^software +page-faults$' /prof/events
has 'msg=mounted' /prof/log
is "proffs $(key version /prof/status)" "$(proffs version)"
is "$(key session_dir /prof/status)" /var/lib/proffs
