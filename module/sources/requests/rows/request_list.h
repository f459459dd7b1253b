/* The slow requests as users see them. Under the store's lock. */
#pragma once

#include "session/store/store.h"

/** In no order, and without `downloads`. NULL for no memory. */
json_t *
requests_to_json(struct store *store, const struct window *window);

/** Takes over such a list, adds `downloads`, and sorts it. Without the lock. */
json_t *
request_list_finish(json_t *list);

/** In place of an id: all, each with its own as a label. */
#define REQUESTS_TAGGED UINT64_MAX

/** The slow request with that id, or with 0 all. As store_export(). */
int
store_export_requests(struct store *store, struct window *window, uint64_t id,
		      struct profile *profile, struct error *error);
