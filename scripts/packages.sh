# shellcheck shell=bash disable=SC2034 # The lists are for ./dev, which sources this file.
# What the commands of ./dev need, and how they get it.

# A need is a Debian package. After a colon stands how to tell that it is there:
# a command (by default the package's name), a pkg-config module, a file, or dpkg's record.
readonly BUILD_NEEDS=(
	gcc libc6-dev:/usr/include/stdio.h make cmake pkg-config
	libluajit-5.1-dev:luajit.pc libmicrohttpd-dev:libmicrohttpd.pc libjansson-dev:jansson.pc
	libdw-dev:libdw.pc libelf-dev:libelf.pc zlib1g-dev:zlib.pc
)
readonly DEMO_NEEDS=("${BUILD_NEEDS[@]}" curl)
readonly TEST_BUILD_NEEDS=(
	"${BUILD_NEEDS[@]}" g++ binutils:objcopy libcmocka-dev:cmocka.pc luajit
	nodejs:node npm ca-certificates:/etc/ssl/certs/ca-certificates.crt
)
readonly TEST_NEEDS=(
	"${TEST_BUILD_NEEDS[@]}" curl openssl golang-go:go chromium wrk linux-perf:perf luarocks git ccache
	libcurl4:dpkg strace
)
readonly EXTENDED_TEST_NEEDS=(firefox-esr)
readonly LINT_NEEDS=("${TEST_BUILD_NEEDS[@]}" git clang-format clang-tidy lua-check:luacheck shellcheck)
# What the unpacked Tarantool loads.
readonly TARANTOOL_NEEDS=(
	libcurl4:dpkg libgomp1:dpkg libicu72:dpkg libreadline8:dpkg libssl3:dpkg libstdc++6:dpkg
	libunwind8:dpkg libyaml-0-2:dpkg libzstd1:dpkg netbase:dpkg
)
# What the unpacked nginx loads.
readonly NGINX_NEEDS=(libcrypt1:dpkg libpcre2-8-0:dpkg libpcre3:dpkg libssl3:dpkg)
readonly CHAOS_NEEDS=("${TEST_BUILD_NEEDS[@]}" gdb)
readonly SOAK_NEEDS=("${TEST_BUILD_NEEDS[@]}" wrk)

has_command() {
	command -v "$1" >/dev/null
}

is_debian_12() {
	grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

is_met() {
	local package=${1%%:*} sign=${1#*:}
	case $sign in
	dpkg) [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ;;
	*.pc) pkg-config --exists "${sign%.pc}" 2>/dev/null ;;
	/*) [[ -e $sign ]] ;;
	*) has_command "$sign" ;;
	esac
}

apt_as_root() {
	local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@")
	if ((EUID == 0)); then
		"${command[@]}"
	elif has_command sudo; then
		sudo "${command[@]}"
	else
		return 1
	fi
}

# A broken third-party source fails the update, yet leaves Debian's lists usable.
update_package_lists() {
	apt_as_root update || say "could not update the package lists"
}

require() {
	local need missing=()
	for need in "$@"; do
		[[ " ${missing[*]} " == *" ${need%%:*} "* ]] || is_met "$need" || missing+=("${need%%:*}")
	done
	((${#missing[@]} > 0)) || return 0
	is_debian_12 || die "install these packages (Debian's names) and try again: ${missing[*]}"
	say "installing ${missing[*]}"
	update_package_lists
	apt_as_root install -y --no-install-recommends --no-remove "${missing[@]}" ||
		die "could not install; as root, run: apt-get install ${missing[*]}"
}

# unpack_host NAME PACKAGE...: installing would start a service or displace luajit.
unpack_host() (
	local name=$1 archive
	shift
	[[ ! -d $HOSTS/$name ]] || return 0
	say "unpacking $name into $HOSTS"
	downloads=$(mktemp -d)
	trap 'rm -rf "$downloads"' EXIT
	# Root's apt downloads as this user.
	((EUID != 0)) || chown _apt "$downloads"
	cd "$downloads" || exit
	if ! apt-get -qq download "$@" 2>/dev/null; then
		update_package_lists
		apt-get -qq download "$@" || die "could not download $*"
	fi
	mkdir -p "$HOSTS"
	for archive in *.deb; do
		dpkg -x "$archive" "$HOSTS/.$name"
	done
	mv "$HOSTS/.$name" "$HOSTS/$name"
)

unpack_luajit2() {
	unpack_host luajit2 luajit2 libluajit2-5.1-2 libluajit2-5.1-common
}

unpack_tarantool() {
	unpack_host tarantool tarantool tarantool-common
}

unpack_nginx() {
	unpack_host nginx nginx nginx-common libnginx-mod-http-lua libnginx-mod-http-ndk \
		lua-resty-core lua-resty-lrucache libluajit2-5.1-2 libluajit2-5.1-common
}

unpack_prometheus() {
	unpack_host prometheus prometheus
}

# fetch_from_conda DIRECTORY PACKAGE: for what Debian lacks. The programs land in DIRECTORY/bin.
fetch_from_conda() {
	[[ ! -d $1/bin ]] || return 0
	if ! has_command micromamba; then
		say "$2 is not in Debian. To have it fetched from conda-forge, put micromamba on PATH:" \
			"see https://mamba.readthedocs.io for installing that."
		return 1
	fi
	micromamba create -q -y -p "$1" --override-channels -c conda-forge "$2"
}

# A recent LuaJIT. Without micromamba the tests go without it, but a failed download is an error.
fetch_openresty() {
	fetch_from_conda "$HOSTS/openresty" luajit-openresty=2.1_20260415 || ! has_command micromamba
}

install_node_modules() {
	[[ node_modules/.package-lock.json -nt package-lock.json ]] ||
		npm ci --ignore-scripts --no-audit --no-fund
}
