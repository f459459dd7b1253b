# shellcheck shell=bash
# ./dev arm64: the module on a CPU where it cannot read the VM, and so falls back to jit.profile.

readonly ARM64_BUILD_NEEDS=(
	"${BUILD_NEEDS[@]}" gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc libc6-dev-arm64-cross:dpkg
)
readonly ARM64_TEST_NEEDS=(qemu-user:qemu-aarch64 nodejs:node)
readonly ARM64_PACKAGES=(
	luajit libluajit-5.1-dev libmicrohttpd-dev libjansson-dev libdw-dev libelf-dev zlib1g-dev
)
readonly ARM64_ROOT=$HOSTS/arm64

# Apt gets a state of its own, so that the system learns of no second architecture.
unpack_arm64() (
	[[ ! -d $ARM64_ROOT ]] || return 0
	say "unpacking arm64 libraries into $HOSTS"
	state=$(mktemp -d)
	trap 'rm -rf "$state"' EXIT
	chmod 755 "$state"
	mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$HOSTS"
	touch "$state/status"
	apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Languages=none
		-o Dir::State::Lists="$state/lists" -o Dir::State::status="$state/status"
		-o Dir::State::extended_states="$state/extended_states" -o Dir::Cache="$state/cache")
	"${apt[@]}" update || say "could not update every list of arm64 packages"
	"${apt[@]}" install --download-only --no-install-recommends -y "${ARM64_PACKAGES[@]}" ||
		die "could not download ${ARM64_PACKAGES[*]} for arm64"
	for archive in "$state"/cache/archives/*.deb; do
		dpkg -x "$archive" "$HOSTS/.arm64"
	done
	# An absolute link would lead out of the directory.
	find "$HOSTS/.arm64" -type l -lname '/*' -printf '%p\0%l\0' |
		while read -rd '' link && read -rd '' target; do
			ln -sfnr "$HOSTS/.arm64$target" "$link"
		done
	mv "$HOSTS/.arm64" "$ARM64_ROOT"
)

# Without optimization, which more than halves the time.
arm64_build() {
	require "${ARM64_BUILD_NEEDS[@]}"
	unpack_arm64
	PKG_CONFIG_SYSROOT_DIR=$ARM64_ROOT \
		PKG_CONFIG_LIBDIR=$ARM64_ROOT/usr/lib/aarch64-linux-gnu/pkgconfig:$ARM64_ROOT/usr/share/pkgconfig \
		cmake -S . -B "$BUILD/arm64" --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DLJPROF_WERROR=ON \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_SYSROOT="$ARM64_ROOT"
	cmake --build "$BUILD/arm64" -j "$JOBS" --target core >/dev/null
}

arm64_test() {
	local host=$BUILD/arm64/luajit
	require "${ARM64_TEST_NEEDS[@]}"
	arm64_build
	cat >"$host" <<-EOF
		#!/usr/bin/env bash
		exec qemu-aarch64 -L ${ARM64_ROOT@Q} ${ARM64_ROOT@Q}/usr/bin/luajit "\$@"
	EOF
	chmod +x "$host"
	LJPROF_HOST=$host LUA_PATH="$PWD/lua/?.lua;;" LUA_CPATH="$BUILD/arm64/lib/?.so" \
		node --test tests/arm64/fallback.test.mjs
}

command_arm64() {
	[[ $# -le 1 && ${1:-test} =~ ^(build|test)$ ]] || misuse "arm64 takes 'build' or 'test'"
	is_debian_12 || die "only Debian 12 supplies the libraries for arm64"
	"arm64_${1:-test}"
	say "arm64 passed"
}
