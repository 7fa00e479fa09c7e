package main

import (
	"os/exec"
	"testing"

	"github.com/proffs/proffs/testdata/need"
)

// runWithTwins runs a script in a directory that has twins.c, whose function hot inlines hot_turn.
func runWithTwins(t *testing.T, script string, tools ...string) {
	t.Helper()
	t.Parallel()
	need.Programs(t, tools...)
	newSandbox(t).run(t, `. testdata/script/lib/checks.sh; mkdir -m 777 /tmp/build; cp testdata/workloads/native/{twins.c,spin.h} /tmp/build; cd /tmp/build`+script)
}

func TestFoldedCodeHasEveryName(t *testing.T) {
	runWithTwins(t, `
		cc='gcc -O1 -g -ffunction-sections twins.c'
		for flags in '-fuse-ld=lld -Wl,--icf=all' '-fuse-ld=gold -Wl,--icf=all' '-fuse-ld=gold -Wl,--icf=all -DLINKAGE=static' '-O2 -DLINKAGE=static'; do
			$cc $flags -o folded
			exits 0 proffs run -- ./folded
			within "$(pct 'cold|hot' stderr)" 50 100
			lacks ' (hot|cold)(_turn)?$' stderr
			has '^# .*folded .*--icf=none.*-fno-ipa-icf' stderr
		done
		exits 0 proffs run --report 'method/cold|hot/asm' -- ./folded
		has 'cold\|hot' stderr
		lacks '_turn|twins.c' stderr

		$cc -O2 -DLINKAGE=static -fuse-ld=lld -Wl,--icf=none -fno-ipa-icf -o apart
		exits 0 proffs run -- ./apart
		within "$(pct hot_turn stderr)" 50 100
		lacks 'cold|folded' stderr`, "gcc", "ld.lld", "ld.gold")
}

func TestRustNameKeepsItsUnderscore(t *testing.T) {
	t.Parallel()
	program := BuildWorkload(t, "rustc", "native/private.rs", "-O")
	box := newSandbox(t)
	StartChild(t, exec.Command("cp", program, box.bin+"/private")).Wait()
	box.run(t, `. testdata/script/lib/checks.sh
		exits 0 proffs run -- private
		has ' private::_private$' stderr`)
}

func TestSplitDWARFGivesInlinedFunctions(t *testing.T) {
	runWithTwins(t, `
		inlines() { exits 0 proffs run -- "$1"; within "$(pct hot_turn stderr)" 50 100; lacks gsplit stderr; }
		gcc -O1 -gdwarf-4 -gsplit-dwarf -c twins.c && gcc twins.o -o old
		inlines ./old
		dwp -e old -o old.dwp && mv twins.dwo old.dwo
		inlines ./old
		clang -w -O1 -gdwarf-5 -gsplit-dwarf -c twins.c && clang twins.o -o /home/bob/new
		inlines /home/bob/new
		llvm-dwp twins.dwo -o new.dwp && mv twins.dwo new.dwo

		# Each note is true, and what it advises gives inlines to the samples already taken.
		proffs mount /prof
		as bob /home/bob/new
		methods=/prof/process/new/methods
		noted() { grep -Eq "^# .*/home/bob/new .*-gsplit-dwarf.*$1.* beside it.* /home/bob/new.dwp" $methods; }
		eventually noted '/tmp/build/twins.dwo is missing'
		within "$(pct hot $methods)" 50 100
		has 'twins.c:[0-9]+' /prof/process/new/lines
		cp old.dwo twins.dwo
		eventually noted 'twins.dwo is from another build'
		head -c 300 new.dwo >twins.dwo
		eventually noted 'twins.dwo is damaged'
		install -m 600 new.dwo twins.dwo
		eventually noted 'twins.dwo may not be read'
		lacks hot_turn $methods
		cp new.dwo /home/bob/twins.dwo
		eventually grep -q ' hot_turn$' $methods
		lacks gsplit $methods
		umount /prof

		rm /home/bob/twins.dwo twins.dwo && cp new.dwp /home/bob
		inlines /home/bob/new`, "gcc", "dwp", "clang", "llvm-dwp")
}

func TestUnwindRulesOutsideEHFrame(t *testing.T) {
	runWithTwins(t, `
		whole() {
			exits 0 proffs run --report under/hot/stacks -- "$1"
			has ';main;(needs_table;)?work;hot' stderr
			lacks 'truncated|damaged' stderr
		}
		cc='gcc -O1 -fomit-frame-pointer -fno-ipa-icf -DNEEDS_TABLE twins.c'
		$cc -g -fno-asynchronous-unwind-tables -o separate
		objcopy --only-keep-debug --compress-debug-sections separate separate.debug
		objcopy --strip-all --add-gnu-debuglink=separate.debug separate
		whole ./separate

		$cc -Wa,--gsframe -o both
		objcopy -R .eh_frame -R .eh_frame_hdr both sframe
		whole ./sframe

		# damage FILE SECTION [BYTES] overwrites the start of the section.
		damage() {
			printf "${3:-\376\377\377\177}" | dd of="$1" bs=1 seek=$((0x$(objdump -h "$1" | awk -v name="$2" '$2 == name { print $6 }'))) conv=notrunc status=none
		}
		cp sframe broken && damage broken .sframe
		exits 0 proffs run -- ./broken
		within "$(pct hot stderr)" 50 100
		has '^# .*broken has damaged unwind rules \(.sframe: it has no SFrame header\).*rebuild or reinstall' stderr
		cp sframe broken
		whole ./broken

		for pointer in omit no-omit; do
			$cc -f$pointer-frame-pointer -Wa,--gsframe -o $pointer
			objcopy -R .eh_frame -R .eh_frame_hdr $pointer && damage $pointer .sframe '\342\336\11'
		done
		exits 0 proffs run --report under/hot/stacks -- ./omit
		lacks ';main;' stderr
		exits 0 proffs run -- ./omit
		has '^# .*omit has unwind rules that are not read .*version 9.*build it with frame pointers' stderr
		exits 0 proffs run --report under/hot/stacks -- ./no-omit
		has '^_start;.*;main;(needs_table;)?work;hot' stderr

		damage both .sframe
		whole ./both
		objcopy --decompress-debug-sections separate.debug && damage separate.debug .debug_frame
		exits 0 proffs run -- ./separate
		has "^# .*separate has damaged unwind rules \(its debug file's .debug_frame" stderr`, "gcc", "objcopy", "objdump")
}

func TestDebuginfodDirectoryBesideAHangingServer(t *testing.T) {
	runWithTwins(t, `
		gcc -O1 -g twins.c -Wl,--build-id=0x0123456789abcdef -o full && strip full -o stripped
		install -D full store/buildid/0123456789abcdef/debuginfo && rm full
		perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8002", Listen => 9) or die; open F, ">listening"; sleep' &
		eventually test -e listening
		DEBUGINFOD_URLS="http://127.0.0.1:8002 file://$PWD/store" DEBUGINFOD_TIMEOUT=0 proffs mount /prof
		./stripped
		eventually grep -q ' hot_turn$' /prof/process/stripped/methods
		umount /prof
		kill $!`, "gcc", "strip", "perl")
}
