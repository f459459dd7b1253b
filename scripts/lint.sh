# shellcheck shell=bash
# The linters of ./dev lint. Each is a function whose status is its verdict.

readonly LINTERS=(clang-format werror clang-tidy analyzer luacheck lua-language-server eslint tsc shellcheck)
readonly LUALS_PACKAGE=lua-language-server=3.17
# The analyzer takes seconds for each file. ./dev check runs it on all of them.
readonly ANALYZED_FILES_MAX=16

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

# run_clang_tidy CHECKS: on the files that come on the standard input. CHECKS amends .clang-tidy.
run_clang_tidy() {
	xargs -0 -r -n 1 -P "$JOBS" clang-tidy -p "$BUILD" --quiet --checks="$1" 2>&1 |
		sed '/^[0-9]* warnings\? generated\.$/d'
}

run_analyzer() {
	run_clang_tidy '-bugprone-*,-cert-*,-misc-*,-performance-*,-readability-*'
}

# The C files that changed last: uncommitted ones, then those of the newest commits. This needs no
# base branch, so it means the same on a clean checkout. A header stands for the source of its name.
recently_changed_sources() {
	local file count=0
	while ((count < ANALYZED_FILES_MAX)) && read -r file; do
		[[ -f $file ]] || continue
		printf '%s\0' "$file"
		((++count))
	done < <(
		{
			git diff --name-only HEAD -- '*.[ch]'
			git ls-files --others --exclude-standard -- '*.[ch]'
			git log -n 20 --format= --name-only -- '*.[ch]'
		} | sed 's/\.h$/.c/' | awk '!seen[$0]++'
	)
}

lint_clang-tidy() {
	configure_with_tests >/dev/null && c_files -name '*.c' | run_clang_tidy '-clang-analyzer-*'
}

lint_analyzer() {
	configure_with_tests >/dev/null && recently_changed_sources | run_analyzer
}

lint_luacheck() {
	luacheck --quiet .
}

lint_lua-language-server() {
	local prefix=$BUILD/tools/lua-language-server
	local PATH=$PATH:$prefix/bin
	has_command lua-language-server || fetch_from_conda "$prefix" "$LUALS_PACKAGE" || return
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
	shellcheck --external-sources dev .ci/run bin/ljprof cmake/*.sh scripts/*.sh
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
