/* Reads LJPROF_MEMORY_MB. Any thread. */
#include "session/memory_cap.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/os/environment.h"

enum { MEMORY_MB_MAX = 4096 };

long
memory_cap_mb(struct error *error)
{
	const char *setting = environment_get(VARIABLE_MEMORY_MB);
	char *end = NULL;
	long megabytes =
		setting != NULL ? strtol(setting, &end, 10) : MEMORY_MB_DEFAULT;
	if (megabytes < 1 || megabytes > MEMORY_MB_MAX ||
	    (end != NULL && *end != '\0'))
		return error_set(error, EINVAL,
				 "LJPROF_MEMORY_MB is '%.40s', but must be a "
				 "whole number from 1 to %d",
				 setting, MEMORY_MB_MAX);
	return megabytes;
}

int
memory_cap_apply(struct store *store, struct error *error)
{
	long megabytes = memory_cap_mb(error);
	if (megabytes < 0)
		return -1;
	store_lock(store);
	store->budget.limit = (size_t)megabytes << 20;
	work_memory.limit = work_memory_for(megabytes);
	store_unlock(store);
	return 0;
}
