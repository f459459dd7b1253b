/* Keeps copies of our environment variables. Any thread. */
#include "base/os/environment.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct copy {
	/** It is not freed, since a thread may be reading it. */
	struct copy *replaced;
	bool is_set;
	char text[];
};

static struct copy *_Atomic copies[VARIABLE_COUNT];

static void
keep(enum variable variable, const char *value)
{
	const char *old = environment_get(variable);
	if (value == NULL ? old == NULL
			  : old != NULL && strcmp(value, old) == 0)
		return;
	size_t length = value != NULL ? strlen(value) : 0;
	struct copy *copy = calloc(1, sizeof(*copy) + length + 1);
	if (copy == NULL)
		return;
	copy->replaced = copies[variable];
	copy->is_set = value != NULL;
	if (copy->is_set)
		memcpy(copy->text, value, length + 1);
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
	const struct copy *copy = copies[variable];
	return copy != NULL && copy->is_set ? copy->text : NULL;
}
