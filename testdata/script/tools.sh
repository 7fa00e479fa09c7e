# The files work with the tools that people have.
proffs mount --paused /prof
echo "set hz=499 pid=$$" >/prof/counters/default/ctl
echo start >/prof/ctl
burn 300
ls -lR /usr/include >/dev/null
echo stop >/prof/ctl
echo save kept >/prof/ctl # waits for late names, so that the reports below stand still

for report in stacks methods.json flame.svg; do
	cat /prof/$report >whole
	test -s whole
	cp /prof/$report copy
	cmp whole copy
	is "$(head -3 /prof/$report)" "$(head -3 whole)"
	is "$(tail -n 3 /prof/$report)" "$(tail -n 3 whole)"
	is "$(tail -c 100 /prof/$report)" "$(tail -c 100 whole)"
	is "$(sort /prof/$report)" "$(sort whole)"
	is "$(wc -c </prof/$report)" "$(wc -c <whole)"
	less /prof/$report | cmp - whole
	dd if=/prof/$report bs=97 status=none | cmp - whole
done

tar -C /prof/process/burn -cf burn.tar .
mkdir unpacked
tar -C unpacked -xf burn.tar
cmp unpacked/stacks <(cat /prof/process/burn/stacks)
cp -r /prof/process/burn/ copied
cmp copied/stacks unpacked/stacks

# find ends, and globs see the rows.
find /prof >found
has '^/prof/counters/default/process/burn/methods$' found
has '^/prof/sessions/kept/counters/default/methods$' found
is "$(cat /prof/tier/*/samples | awk '{ sum += $1 } END { print sum }')" "$(cat /prof/samples)"

# One open file is one snapshot, however slowly it is read.
exec 3</prof/stacks
cat /prof/stacks >whole
echo reset >/prof/ctl
cmp whole <(cat <&3)
is "$(cat /prof/samples)" 0

# Reports cannot be written or removed.
exits 1 bash -c 'echo x >/prof/methods'
exits 1 rm /prof/ctl
