/* Parses durations and times as people type them. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Numbers with units from `ns` to `d`: `10ms`, `.5s`, `-1h30m`. */
bool
duration_parse(const char *text, int64_t *ns);

/**
 * RFC 3339, to nanoseconds since the Unix epoch. Without an offset it is local
 * time. The seconds or the whole time of day may be left out. So may the date,
 * which then is the last that gives a time up to `latest_ns`.
 */
bool
time_parse(const char *text, int64_t latest_ns, int64_t *ns);
