/* The kind `heap`. The caller is a reader of the window, without the lock. */
#pragma once

#include "session/store/window.h"

/** Among the `own` options of its start. */
enum { HEAP_IS_NATIVE };

/** A heap profile at one moment. Sites keep their numbers. */
struct heap_mark {
	/** The report has the window's id. */
	struct report report;
	uint32_t site_count;
	/** By the number of a site; the first is for what found no room. */
	struct profile_memory sites[];
};

/** Of that window, or with NULL the latest. For memory_free(), or NULL. */
struct heap_mark *
heap_mark(struct window *window, struct error *error);

/** The sites of malloc() or of the VM, or their change since a mark. */
int
heap_export(struct window *window, bool is_native,
	    const struct heap_mark *since, struct profile *profile,
	    struct error *error);

bool
heap_has_native(const struct window *window);
