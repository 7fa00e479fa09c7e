# The daemon keeps nothing of its caller's: no descriptor, directory or session. Relative paths are the caller's.
mkdir start
cd start
exec 7>lock
flock 7
said=$(proffs mount --log proffs.log --session-dir saved made/on/demand 2>&1 8>&1) # ends only if the pipe is let go
exec 7>&-
is "$said" ''
flock --nonblock lock true
daemon=$(key pid made/on/demand/status)
is "$(readlink "/proc/$daemon/cwd")" /
is "$(cut -d' ' -f2,6 "/proc/$daemon/stat")" "(proffs) $daemon"
is "$(key session_dir made/on/demand/status)" "$PWD/saved"
has 'msg=mounted' proffs.log
echo shutdown >made/on/demand/ctl

# What goes wrong at the start reaches the terminal, and leaves nothing mounted.
exits 1 proffs mount lock
has 'cannot mount on .*/lock: not a directory' stderr
exits 1 proffs mount /proc
has 'already has a proc filesystem' stderr
exits 1 proffs mount --log /no/such/log /prof
has '--log: .*/no/such/log' stderr
exits 1 proffs mount ''
has 'the path is empty' stderr
exits 1 as bob proffs mount /prof
has 'permission denied; use sudo' stderr
is "$(mounts)" 0

# So do mistakes in the command line.
exits 2 proffs mount
has 'needs one directory' stderr
exits 2 proffs mount --forground /prof
has 'did you mean --foreground' stderr
exits 2 proffs muont /prof
has '^\s+mount$' stderr

proffs | has '^  mount +Start profiling'
proffs help run | has '--event SPEC'
is "$(proffs --version)" "$(proffs version)"
proffs completion bash | bash -n
proffs __complete mount --pa 2>stderr | has '^--paused'
