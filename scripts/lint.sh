# shellcheck shell=bash
# The linters of ./dev lint. Each is a function whose status is its verdict.

readonly LINTERS=(clang-format werror clang-tidy luacheck lua-language-server eslint tsc shellcheck)
readonly LUALS_PACKAGE=lua-language-server=3.17

# c_files FIND_TEST...
c_files() {
	find . \( -name build -o -name node_modules -o -name .git \) -prune -o \( "$@" \) -print0
}

lint_clang-format() {
	c_files -name '*.[ch]' -o -name '*.cc' -o -name '*.cpp' | xargs -0 clang-format --dry-run --Werror
}

lint_werror() {
	configure_with_tests >/dev/null && cmake --build "$BUILD" -j "$JOBS" >/dev/null
}

lint_clang-tidy() {
	configure_with_tests >/dev/null &&
		c_files -name '*.c' | xargs -0 -n 1 -P "$JOBS" clang-tidy -p "$BUILD" --quiet 2>&1 |
		sed '/^[0-9]* warnings\? generated\.$/d'
}

lint_luacheck() {
	luacheck --quiet .
}

lint_lua-language-server() {
	local prefix=$BUILD/tools/lua-language-server
	local PATH=$PATH:$prefix/bin
	if ! has_command lua-language-server; then
		if ! has_command micromamba; then
			say "lua-language-server is not in Debian. Put it on PATH, or micromamba, which then" \
				"fetches it from conda-forge: see https://mamba.readthedocs.io for installing that."
			return 1
		fi
		micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$LUALS_PACKAGE" || return
	fi
	lua-language-server --check . --checklevel=Warning \
		--logpath="$BUILD/tools/luals-log" --metapath="$BUILD/tools/luals-meta"
}

lint_eslint() {
	node_modules/.bin/eslint --max-warnings 0 .
}

lint_tsc() {
	node_modules/.bin/tsc --project jsconfig.json
}

lint_shellcheck() {
	shellcheck --external-sources dev .ci/run bin/ljprof scripts/*.sh
}

command_lint() {
	local linter failed=()
	(($# > 0)) || set -- "${LINTERS[@]}"
	for linter in "$@"; do
		declare -F "lint_$linter" >/dev/null || misuse "no linter '$linter'; there are: ${LINTERS[*]}"
	done
	require "${LINT_NEEDS[@]}"
	install_node_modules
	for linter in "$@"; do
		say "lint: $linter"
		"lint_$linter" || failed+=("$linter")
	done
	((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
	say "lint passed"
}
