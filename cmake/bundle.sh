#!/usr/bin/env bash
# bundle.sh LICENSES_DIR LIBRARY...: installs the licences of the libraries, for a build that is passed on.
set -euo pipefail
licenses=$1 libraries=("${@:2}")

mkdir -p "$licenses"
cat >"$licenses/README" <<'END'
The files libljprof-* beside core.so are these libraries, with a prefix added to their names and
symbols. Their code is unchanged. Each one's terms are in PACKAGE.copyright here, and the
licences that those name are in common-licenses/.

To use your own build of one, run the program `privatize`, which lies beside them:
  ./privatize /path/to/libgnutls.so.30 libljprof-gnutls.so.30 libljprof-*

`apt-get source SOURCE=VERSION` fetches a library's sources. Debian keeps every version at
https://snapshot.debian.org/package/SOURCE/VERSION/

FILE PACKAGE SOURCE=VERSION
END
for library in "${libraries[@]}"; do
	name=libljprof-${library##*/lib}
	# By its name alone, since dpkg may know it under /lib or under /usr/lib.
	file=$(readlink -f "$library")
	package=$(dpkg-query --search "*${file#/usr}" | sed -n '1s/: .*//p')
	cp "/usr/share/doc/${package%:*}/copyright" "$licenses/${package%:*}.copyright"
	dpkg-query --show --showformat "$name \${Package} \${source:Package}=\${source:Version}\n" "$package" >>"$licenses/README"
done
cp -rL /usr/share/common-licenses "$licenses"
