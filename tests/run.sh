#!/bin/sh
# run.sh LOG NAME COMMAND...: runs a test, which also fails if the module adds a failed assertion to LOG.
# The test itself may overlook that: it expects some hosts to crash, and nginx replaces its workers.
log=$1
export LJPROF_TEST="$2"
shift 2
known=$(wc -l <"$log") || exit
"$@"
status=$?
if tail -n "+$((known + 1))" "$log" | grep -F -e "$LJPROF_TEST: " -e 'any: '; then
	exit 1
fi
exit "$status"
