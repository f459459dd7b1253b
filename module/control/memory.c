#include "control/memory.h"

int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error)
{
	(void)query, (void)profile;
	return error_out_of_memory(error);
}
