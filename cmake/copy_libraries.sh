#!/bin/sh
# copy_libraries.sh PRIVATIZE DIRECTORY LIBRARY...: puts a private copy of each library there.
set -eu
privatize=$1 directory=$2
shift 2
for library; do
	"$privatize" "$library" "$directory/libljprof-${library##*/lib}" "$@"
done
