# shellcheck shell=bash
# ./dev sanitize and ./dev fuzz. Each set of sanitizers has a build directory of its own.

readonly SANITIZE_NEEDS=("${TEST_BUILD_NEEDS[@]}" curl openssl golang-go:go wrk)
readonly FUZZ_NEEDS=("${TEST_BUILD_NEEDS[@]}" clang libclang-rt-14-dev:dpkg)

readonly ADDRESS_TESTS='^(unit\.|fuzz\.|hosts\.embedder|races\.threaded|(lua|http|hosts|races)\.(.*\.)?(luajit|tarantool)$)'
# What `sanitize quick` leaves to ./dev check: the slowest tests, and those that do nothing on Tarantool
# that they do not do on luajit.
readonly ADDRESS_SLOW_TESTS='out_of_memory_test|lua\.truth_test|hosts\.cycles'
readonly ADDRESS_REPEATED_TESTS='(lua\.(api|heap|history|host_.*|jitdump|names|sysprof)_test|http\.(access|always_on|group|life|open|routes|scrape))\.tarantool'
readonly ADDRESS_EXTENDED_TESTS="$ADDRESS_SLOW_TESTS|$ADDRESS_REPEATED_TESTS"
# A sanitizer's allocator must come first, and so must these tests' own preloads.
readonly PRELOAD_TESTS='lua\.(native|held_threads)_test|http\.(native|group_faults)\.'
# ThreadSanitizer delivers no signal to a loop in Lua and cannot follow a fork, which other tests need.
readonly THREAD_TESTS='^(unit\.(ring|store)_test|http\.access\.luajit|races\..*)$'

# build_sanitized DIRECTORY COMPILER SANITIZERS TARGET...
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

# test_sanitized DIRECTORY RUNTIME CTEST_ARGUMENT...
test_sanitized() {
	local directory=$1 preload status=0 reports
	preload=$(gcc -print-file-name="$2"):$directory/lib/preload.so
	wrap_host "$directory/hosts/luajit" "$(command -v luajit)" "$preload"
	wrap_host "$directory/hosts/tarantool/usr/bin/tarantool" "$HOSTS/tarantool/usr/bin/tarantool" "$preload"
	rm -f "$directory"/report.*
	# Reports go to files, since a test may not notice that its host has died. Crashes and
	# signal stacks are left to the host and to ljprof, as they are without a sanitizer.
	local options="log_path='$directory/report':handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0"
	# GCC 12's sanitizers misread the size of a loaded library's thread-local block at one address in 256.
	options+=:intercept_tls_get_addr=0
	ASAN_OPTIONS=$options:allocator_may_return_null=1 UBSAN_OPTIONS=$options:print_stacktrace=1 \
		TSAN_OPTIONS=$options:suppressions="'$PWD/tests/sanitized/thread.supp'" \
		"${CTEST[@]}" --test-dir "$directory" "${@:3}" || status=1
	mapfile -t reports < <(grep -lsE 'SUMMARY: |runtime error: ' "$directory"/report.*)
	((${#reports[@]} == 0)) || cat "${reports[@]}" >&2
	((status == 0 && ${#reports[@]} == 0)) || die "sanitize failed in $directory"
}

sanitize_address() {
	build_sanitized "$BUILD/address" gcc address,undefined all
	test_sanitized "$BUILD/address" libasan.so -R "$ADDRESS_TESTS" -E "$PRELOAD_TESTS" "$@"
}

sanitize_quick() {
	sanitize_address -E "$PRELOAD_TESTS|$ADDRESS_EXTENDED_TESTS" "$@"
}

sanitize_thread() {
	build_sanitized "$BUILD/thread" gcc thread core preload threaded ring_test store_test
	test_sanitized "$BUILD/thread" libtsan.so -R "$THREAD_TESTS" "$@"
}

command_sanitize() {
	local kind kinds=(address thread)
	if (($# > 0)); then
		declare -F "sanitize_$1" >/dev/null || misuse "no sanitizer '$1'; there are: quick ${kinds[*]}"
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

# unpack_corpus NAME DIRECTORY: tests/fuzz/NAME.corpus has one input on each line, in hexadecimal.
unpack_corpus() {
	local line number=0
	mkdir -p "$2"
	[[ -f tests/fuzz/$1.corpus ]] || return 0
	while read -r line; do
		number=$((number + 1))
		basenc --base16 --decode <<<"$line" >"$2/saved-$number"
	done <"tests/fuzz/$1.corpus"
}

# save_corpus NAME DIRECTORY: keeps only short inputs, each of which reaches code that the others do not.
save_corpus() (
	kept=$(mktemp -d)
	trap 'rm -rf "$kept"' EXIT
	"$BUILD/fuzz/tests/fuzz/$1_fuzzer" -set_cover_merge=1 -use_counters=0 -max_len=2048 "$kept" "$2" \
		2>"$BUILD/fuzz/$1.merge.log"
	for input in "$kept"/*; do
		basenc --base16 --wrap=0 "$input"
		echo
	done | LC_ALL=C sort >"tests/fuzz/$1.corpus"
)

command_fuzz() {
	local saves=false
	if [[ ${1-} == --save ]]; then
		saves=true
		shift
	fi
	local seconds=${1:-60} directory=$BUILD/fuzz source name options
	if (($# > 1)) || [[ ! $seconds =~ ^[1-9][0-9]{0,5}$ ]]; then
		misuse "fuzz takes a number of seconds for each target, from 1 to 999999"
	fi
	require "${FUZZ_NEEDS[@]}"
	build_sanitized "$directory" clang fuzzer-no-link,address,undefined fuzzers
	for source in tests/fuzz/*_fuzzer.c; do
		name=$(basename "$source" _fuzzer.c)
		options=(-max_total_time="$seconds" -seed="${LJPROF_FUZZ_SEED:-0}" -timeout=20
			-artifact_prefix="$directory/$name-")
		[[ ! -f tests/fuzz/$name.dict ]] || options+=(-dict="tests/fuzz/$name.dict")
		unpack_corpus "$name" "$directory/corpus/$name"
		if ! "$directory/tests/fuzz/${name}_fuzzer" "${options[@]}" "$directory/corpus/$name" 2>"$directory/$name.log"; then
			grep -v '^#[0-9]' "$directory/$name.log" >&2
			die "fuzz: $name failed; to repeat it, give the saved input to $directory/tests/fuzz/${name}_fuzzer"
		fi
		say "fuzz: $name: $(tail -n 1 "$directory/$name.log")"
		! "$saves" || save_corpus "$name" "$directory/corpus/$name"
	done
}
