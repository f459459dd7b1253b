/* Explains why native names or lines are missing. Slow; any thread. */
#pragma once

#include <jansson.h>

/** An array with an entry for each loaded object. NULL when out of memory. */
json_t *
symbol_status_list(void);
