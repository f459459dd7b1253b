/* Keeps copies of our environment variables. Any thread. */
#include "os/environment.h"

#include <stdlib.h>
#include <string.h>

/** One that is replaced is not freed, since a thread may be reading it. */
static const char *_Atomic copies[VARIABLE_COUNT];

static void
keep(enum variable variable, const char *value)
{
	const char *old = copies[variable];
	if (value != NULL && old != NULL && strcmp(value, old) == 0)
		return;
	const char *copy = value != NULL ? strdup(value) : NULL;
	if (value == NULL || copy != NULL)
		copies[variable] = copy;
}

void
environment_refresh(void)
{
	keep(VARIABLE_MEMORY_MB, getenv("LJPROF_MEMORY_MB"));
	keep(VARIABLE_DEBUG_DIRS, secure_getenv("LJPROF_DEBUG_DIRS"));
}

const char *
environment_get(enum variable variable)
{
	return copies[variable];
}
