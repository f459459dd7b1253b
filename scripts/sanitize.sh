# shellcheck shell=bash
# ./dev sanitize and ./dev fuzz. Each set of sanitizers has a build folder of its own.

readonly SANITIZE_NEEDS=("${TEST_BUILD_NEEDS[@]}" curl openssl golang-go:go wrk)
readonly FUZZ_NEEDS=("${TEST_BUILD_NEEDS[@]}" clang libclang-rt-14-dev:dpkg)

readonly ADDRESS_TESTS='^(unit\.|hosts\.embedder|(lua|http|hosts|races)\.(.*\.)?(luajit|tarantool)$)'
# ThreadSanitizer delivers no signal to a loop in Lua and cannot follow a fork, which other tests need.
readonly THREAD_TESTS='^(unit\.(ring|store)_test|http\.access\.luajit|races\..*)$'

# build_sanitized FOLDER COMPILER SANITIZERS TARGET...
build_sanitized() {
	CC=$2 cmake -S . -B "$1" --log-level=WARNING -DCMAKE_BUILD_TYPE=Debug -DLJPROF_SANITIZE="$3" \
		-DLJPROF_TESTS=ON -DLJPROF_HOSTS_DIR="$1/hosts" -DLUAJIT="$1/hosts/luajit"
	cmake --build "$1" -j "$JOBS" --target "${@:4}" >/dev/null
}

# wrap_host WRAPPER HOST PRELOAD: a sanitizer must be loaded first, and `require` is too late for that.
wrap_host() {
	mkdir -p "$(dirname "$1")"
	cat >"$1" <<-EOF
		#!/usr/bin/env bash
		export LUA_PATH=${PWD@Q}"/tests/sanitized/?.lua;\$LUA_PATH"
		# The leak check cannot see the pointers in a VM's heap.
		LSAN_OPTIONS=detect_leaks=0 LD_PRELOAD=${3@Q} exec ${2@Q} "\$@"
	EOF
	chmod +x "$1"
}

# test_sanitized FOLDER RUNTIME CTEST_ARGUMENT...
test_sanitized() {
	local folder=$1 preload status=0 reports
	preload=$(gcc -print-file-name="$2"):$folder/lib/preload.so
	wrap_host "$folder/hosts/luajit" "$(command -v luajit)" "$preload"
	wrap_host "$folder/hosts/tarantool/usr/bin/tarantool" "$HOSTS/tarantool/usr/bin/tarantool" "$preload"
	rm -f "$folder"/report.*
	# Reports go to files, since a test may not notice that its host has died. Crashes and
	# signal stacks are left to the host and to ljprof, as they are without a sanitizer.
	local options="log_path='$folder/report':handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0"
	# GCC 12's sanitizers misread the size of a loaded library's thread-local block at one address in 256.
	options+=:intercept_tls_get_addr=0
	ASAN_OPTIONS=$options:allocator_may_return_null=1 UBSAN_OPTIONS=$options:print_stacktrace=1 \
		TSAN_OPTIONS=$options:suppressions="'$PWD/tests/sanitized/thread.supp'" \
		ctest --test-dir "$folder" --output-on-failure --no-tests=error -j "$JOBS" "${@:3}" || status=1
	mapfile -t reports < <(grep -lsE 'SUMMARY: |runtime error: ' "$folder"/report.*)
	((${#reports[@]} == 0)) || cat "${reports[@]}" >&2
	((status == 0 && ${#reports[@]} == 0)) || die "sanitize failed in $folder"
}

sanitize_address() {
	build_sanitized "$BUILD/address" gcc address,undefined all
	test_sanitized "$BUILD/address" libasan.so -R "$ADDRESS_TESTS" "$@"
}

sanitize_thread() {
	build_sanitized "$BUILD/thread" gcc thread core preload ring_test store_test
	test_sanitized "$BUILD/thread" libtsan.so -R "$THREAD_TESTS" "$@"
}

command_sanitize() {
	local kind kinds=(address thread)
	if (($# > 0)); then
		declare -F "sanitize_$1" >/dev/null || misuse "no sanitizer '$1'; there are: ${kinds[*]}"
		kinds=("$1")
	fi
	is_debian_12 || die "only Debian 12 supplies the hosts for the sanitizers"
	require "${SANITIZE_NEEDS[@]}" "${TARANTOOL_NEEDS[@]}"
	unpack_tarantool
	for kind in "${kinds[@]}"; do
		"sanitize_$kind" "${@:2}"
	done
	say "sanitize passed"
}

command_fuzz() {
	local seconds=${1:-60} folder=$BUILD/fuzz source name options
	if (($# > 1)) || [[ ! $seconds =~ ^[1-9][0-9]{0,5}$ ]]; then
		misuse "fuzz takes a number of seconds for each target, from 1 to 999999"
	fi
	require "${FUZZ_NEEDS[@]}"
	build_sanitized "$folder" clang fuzzer-no-link,address,undefined fuzzers
	for source in tests/fuzz/*_fuzzer.c; do
		name=$(basename "$source" _fuzzer.c)
		options=(-max_total_time="$seconds" -seed="${LJPROF_FUZZ_SEED:-0}" -timeout=20
			-artifact_prefix="$folder/$name-")
		[[ ! -f tests/fuzz/$name.dict ]] || options+=(-dict="tests/fuzz/$name.dict")
		mkdir -p "$folder/corpus/$name"
		if ! "$folder/tests/fuzz/${name}_fuzzer" "${options[@]}" "$folder/corpus/$name" 2>"$folder/$name.log"; then
			grep -v '^#[0-9]' "$folder/$name.log" >&2
			die "fuzz: $name failed; to repeat it, give the saved input to $folder/tests/fuzz/${name}_fuzzer"
		fi
		say "fuzz: $name: $(tail -n 1 "$folder/$name.log")"
	done
}
