# The user who ran sudo, and the config's group, control the mount and see everything. Others see their own processes.
echo 'group = "profilers"' >proffs.toml
as alice sudo proffs mount --config proffs.toml /prof
cp "$(command -v burn)" roots
./roots 200
as bob burn 200

for controller in alice carol; do
	as $controller cat /prof/processes | has ' roots$'
	as $controller bash -c "echo save $controller >/prof/ctl"
	as $controller cat /prof/sessions/$controller/processes | has ' burn$'
done

as bob cat /prof/processes >seen
has ' burn$' seen
lacks roots seen
exits 1 as bob bash -c 'echo stop >/prof/ctl'
has 'Permission denied' stderr
as bob cat /prof/error | has 'root|sudo|group'
exits 1 as bob cat /prof/sessions/alice/processes
is "$(key state /prof/status)" running

as alice bash -c 'echo shutdown >/prof/ctl'
is "$(mounts)" 0
