# shellcheck shell=bash
# ./dev dist: an archive and a binary rock that need only libc and libm of the machine.

command_dist() (
	(($# == 0)) || misuse "dist takes no arguments"
	is_debian_12 || die "only Debian 12 supplies the libraries to bundle"
	require "${BUILD_NEEDS[@]}" luarocks zip
	local dist=$BUILD/dist work=$BUILD/dist/work version
	version=$(sed -n 's/^project(ljprof VERSION \([^ ]*\).*/\1/p' CMakeLists.txt)
	rm -rf "$dist"
	mkdir -p "$work/source"
	cp -r CMakeLists.txt LICENSE ljprof-*.rockspec bin cmake docs include lua module web "$work/source"
	local luarocks=(luarocks --lua-version=5.1 --tree="$work/tree")
	cd "$work/source" || exit
	LJPROF_BUNDLE=ON MAKEFLAGS=-j$JOBS "${luarocks[@]}" make --deps-mode=none >/dev/null
	# The archive has the same objects as the rock, in the usual directories.
	cmake -S . -B build.luarocks --log-level=WARNING -U 'LJPROF_*_DIR' >/dev/null
	cmake --install build.luarocks --prefix "$work/prefix" >/dev/null
	cp -r docs/. "$work/prefix/share/doc/ljprof"
	cd "$dist" || exit
	"${luarocks[@]}" pack ljprof >/dev/null
	tar -C "$work/prefix" --owner=0 --group=0 --mode=go=u-w --sort=name \
		-czf "ljprof-$version-linux-$(uname -m).tar.gz" bin include lib share
	rm -rf "$work"
	say "made" "$dist"/*
)
