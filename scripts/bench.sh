# shellcheck shell=bash
# ./dev bench. Each part is a program in tests/bench/ that prints its figures.

readonly BENCH_PARTS=(handler cost slowdown outside pauses capacity clients always_on everything parked compiler retained native disk loading accuracy inlining periodic export latency viewer)
# A build with the tests' programs, but without assertions.
readonly RELEASED=$BUILD/released

bench_on_each_host() {
	local host interpreters
	IFS=: read -ra interpreters <<<"$(command -v luajit):$HOSTS/tarantool/usr/bin/tarantool:${LJPROF_HOSTS-}"
	for host in "${interpreters[@]}"; do
		echo "## $("$host" -v | head -n 1 | cut -d ' ' -f 1-2)"
		LJPROF_HOST=$host LD_PRELOAD=${2-} "$host" "$BENCH/$1.lua"
	done
}

# A process for each count, since the kernel's peaks of memory only rise.
bench_clients() {
	local count
	for count in 1 10 60; do
		"$HOSTS/tarantool/usr/bin/tarantool" "$BENCH/clients.lua" "$count"
	done
}

bench_on_each_tarantool() {
	local host interpreters
	IFS=: read -ra interpreters <<<"$HOSTS/tarantool/usr/bin/tarantool:${LJPROF_HOSTS-}"
	for host in "${interpreters[@]}"; do
		[[ ${host##*/} == tarantool* ]] || continue
		echo "## $("$host" -v | head -n 1 | cut -d ' ' -f 1-2)"
		LJPROF_HOST=$host "$host" "$BENCH/$1.lua"
	done
}

bench_part() {
	echo "# $1"
	case $1 in
	handler) bench_on_each_host handler "$RELEASED/lib/handler_timer.so" ;;
	clients) bench_clients ;;
	parked) bench_on_each_tarantool parked ;;
	disk) LJPROF_HOST=$(command -v luajit) luajit "$BENCH/disk.lua" ;;
	export) "$RELEASED/bin/bench_export" ;;
	latency | everything) LJPROF_HOST=$HOSTS/tarantool/usr/bin/tarantool node --test-reporter=spec "$BENCH/$1.mjs" ;;
	viewer) LJPROF_HOST=$(command -v luajit) node --test-reporter=spec "$BENCH/viewer.mjs" ;;
	*) bench_on_each_host "$1" ;;
	esac
}

command_bench() {
	local part BENCH=$PWD/tests/bench
	(($# > 0)) || set -- "${BENCH_PARTS[@]}"
	for part in "$@"; do
		[[ " ${BENCH_PARTS[*]} " == *" $part "* ]] || misuse "no part '$part'; there are: ${BENCH_PARTS[*]}"
	done
	is_debian_12 || die "only Debian 12 supplies the hosts of the benchmark"
	require "${SOAK_NEEDS[@]}" curl chromium "${TARANTOOL_NEEDS[@]}" "${NGINX_NEEDS[@]}"
	unpack_tarantool
	unpack_nginx
	install_node_modules
	configure_with_tests -B "$RELEASED" -DLJPROF_AS_RELEASED=ON >/dev/null
	cmake --build "$RELEASED" -j "$JOBS" --target benchmarks >/dev/null
	export LJPROF_HOSTS_DIR=$HOSTS LJPROF_BUILD=$RELEASED LUA_CPATH="$RELEASED/lib/?.so;;" \
		LUA_PATH="$PWD/lua/?.lua;$PWD/tests/support/?.lua;$BENCH/?.lua;;"
	mkdir -p "$BUILD/bench"
	cd "$BUILD/bench" || return
	for part in "$@"; do
		bench_part "$part"
	done
}
