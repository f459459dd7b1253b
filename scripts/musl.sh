# shellcheck shell=bash
# ./dev musl: the module against musl, which is Alpine's C library.

readonly MUSL_NEEDS=("${BUILD_NEEDS[@]}" musl-tools:musl-gcc)
readonly MUSL=$BUILD/musl

# Debian has no libraries for musl. Their headers serve, if glibc's beside them are kept out.
command_musl() {
	(($# == 0)) || misuse "musl takes no arguments"
	is_debian_12 || die "only Debian 12 supplies the compiler for musl"
	local headers=$MUSL/include
	require "${MUSL_NEEDS[@]}"
	mkdir -p "$headers"
	ln -sf /usr/include/{linux,asm-generic,elfutils,{dwarf,gelf,libelf,jansson,jansson_config,microhttpd,zconf,zlib}.h} \
		"/usr/include/$(gcc -print-multiarch)/asm" "$headers"
	cmake -S . -B "$MUSL" --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DLJPROF_WERROR=ON \
		-DCMAKE_C_COMPILER=musl-gcc -DCMAKE_C_FLAGS="-isystem $headers -ffunction-sections -fdata-sections" \
		-DCMAKE_MODULE_LINKER_FLAGS=-Wl,--eh-frame-hdr >/dev/null
	cmake --build "$MUSL" -j "$JOBS" --target core >/dev/null
	# A module may leave any name undefined, so the link alone proves little.
	local missing
	missing=$(comm -23 <(nm -Du "$MUSL/lib/ljprof/command.so" | awk '$1 == "U" { print $2 }' | sort -u) \
		<(nm -D --defined-only "/usr/lib/$(uname -m)-linux-musl/libc.so" | awk '{ print $3 }' | sort -u) |
		sed -E '/^(lua|ljprof_aweonghl_)/d')
	[[ -z $missing ]] || die "musl lacks: $missing"
	# There is no jansson here, and a constructor asks where it lies.
	musl-gcc -D_GNU_SOURCE -Imodule -isystem "$headers" -isystem /usr/include/luajit-2.1 \
		-Wl,--gc-sections,--eh-frame-hdr,--defsym,json_null=0 -o "$MUSL/smoke" tests/musl/smoke.c "$MUSL/libljprof.a"
	"$MUSL/smoke"
	say "musl passed"
}
