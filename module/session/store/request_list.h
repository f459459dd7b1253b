/* The slow requests as users see them. Under the store's lock. */
#pragma once

#include "session/store/store.h"

/** In no order, and without `downloads`. NULL for no memory. */
json_t *
requests_to_json(struct store *store, const struct window *window);

/** Takes over such a list, adds `downloads`, and sorts it. Without the lock. */
json_t *
request_list_finish(json_t *list);
