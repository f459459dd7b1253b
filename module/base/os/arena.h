/* What malloc() leaves unsaid. Any ordinary thread. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/** Whether an errno value tells of a lack that may pass. */
static inline bool
is_shortage(int code)
{
	return code == ENOMEM || code == EMFILE || code == ENFILE;
}

/**
 * Whether an allocation has failed since errno was cleared, for libraries that
 * hide it. errno alone misleads: glibc leaves ENOMEM there when its heap cannot
 * grow in place and it finds the memory elsewhere.
 */
bool
arena_has_run_out(void);
