/* What the members of a group share in memory. Any thread. */
#pragma once

#include <stdint.h>

enum { GROUP_KINDS_MAX = 16 };

/** Members of several versions map it, so it only grows. */
struct group_page {
	/** The latest profile id, and how many have begun to listen. */
	_Atomic uint32_t latest_id, join_count;
	/** What has been picked for port 0, or 0. */
	_Atomic uint32_t port;
	/** In which boot the steady time began, and from what; see times.h. */
	_Atomic uint64_t boot;
	_Atomic int64_t epoch_ns;
	/** By kind, until when something handed over should be there. */
	_Atomic int64_t kept_until_ns[GROUP_KINDS_MAX];
	/** The same, for what has been found removed. */
	_Atomic int64_t missed_until_ns[GROUP_KINDS_MAX];
};
