# Every package holds the same files, and a static binary for the machine that it names.
. /test/common.sh

dist=/given/clone/dist
files() { (cd "$1" && find . ! -type d | sed 's/\.gz$//; s/vendor-completions/site-functions/' | sort); }

is "$(ls $dist | wc -l)" 6
for names in 'amd64 x86_64 x86-64' 'arm64 aarch64 aarch64'; do
	read -r arch rpm_arch elf_arch <<<"$names"
	mkdir -p $arch/{deb,rpm,tar}
	dpkg-deb --extract $dist/*_$arch.deb $arch/deb
	rpm2archive - <$dist/*.$rpm_arch.rpm | tar -xzC $arch/rpm
	tar -xzf $dist/*-$arch.tar.gz -C $arch/tar --strip-components=1

	is "$(dpkg-deb --field $dist/*_$arch.deb Architecture)" $arch
	is "$(rpm -qp --queryformat '%{ARCH} %{LICENSE}' $dist/*.$rpm_arch.rpm)" "$rpm_arch MIT"
	is "$(rpm -qp --configfiles $dist/*.$rpm_arch.rpm)" /etc/proffs.toml
	rpm --checksig $dist/*.$rpm_arch.rpm | has 'digests OK'

	file $arch/tar/bin/proffs | has "$elf_arch.*statically linked"
	for format in deb rpm; do
		cmp $arch/tar/bin/proffs $arch/$format/usr/bin/proffs
		is "$(files $arch/$format/usr)" "$(files $arch/tar)"
	done
done
is "$(files arm64)" "$(files amd64)"
