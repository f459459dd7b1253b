# shellcheck shell=bash
# ./dev check: everything that .ci/run leaves out for time, and nothing that it runs.

readonly CHECK_PARTS=(tests chaos address thread fuzz arm64 dist analyzer)

check_tests() {
	command_test --all --label-regex extended
}

check_chaos() {
	command_chaos 60
}

# For time, only every seventh allocation fails here; the part `tests` fails each one. Hosts other than
# luajit and Tarantool have no wrapper that loads the sanitizer.
check_address() {
	LJPROF_FAIL_EVERY=7 command_sanitize address -R "$ADDRESS_EXTENDED_TESTS" -E '\.luajit2$|-[0-9]+$'
}

check_thread() {
	command_sanitize thread
}

check_fuzz() {
	LJPROF_FUZZ_SEED=${LJPROF_FUZZ_SEED:-1} command_fuzz 3
}

check_arm64() {
	command_arm64 test
}

check_dist() {
	require "${TEST_NEEDS[@]}" util-linux:unshare
	command_dist
	unpack_host bare luajit libluajit-5.1-2 libluajit-5.1-common libc6 libgcc-s1 dash coreutils
	LJPROF_HOST=luajit LJPROF_BUILD=$BUILD LJPROF_HOSTS_DIR=$HOSTS node --test tests/dist/bare.test.mjs
}

check_analyzer() {
	require "${LINT_NEEDS[@]}"
	configure_with_tests >/dev/null
	c_files -name '*.c' | run_analyzer
}

command_check() {
	local part began status failed=()
	(($# > 0)) || set -- "${CHECK_PARTS[@]}"
	for part in "$@"; do
		declare -F "check_$part" >/dev/null || misuse "no part '$part'; there are: ${CHECK_PARTS[*]}"
	done
	for part in "$@"; do
		say "check: $part"
		began=$SECONDS
		# Not before `||`, where the shell would ignore every failure but the last command's.
		set +e
		(
			set -e
			"check_$part"
		)
		status=$?
		set -e
		((status == 0)) || failed+=("$part")
		say "check: $part took $((SECONDS - began)) s"
	done
	((${#failed[@]} == 0)) || die "check failed: ${failed[*]}"
	say "check passed"
}
