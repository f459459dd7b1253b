/*
 * Finds the segments of exited members that a request wants. A member writes
 * them before it withdraws, and they are read only once the living have
 * answered, so each sample counts once. The server's thread.
 */
#pragma once

#include "analysis/archive/reading.h"
#include "delivery/group/client.h"
#include "delivery/group/handover.h"
#include "session/query.h"

struct departed {
	/** The kind, or KIND_COUNT for all; and the note, or NULL. */
	int kind;
	const char *note;
	const struct query *query;
	/** The pids of all who have left something, wanted or not. */
	json_t *pids;
	/** The notes, and for one kind their segments. The latest first. */
	json_t *noted;
	struct segments segments;
	char path[HANDOVER_PATH_MAX];
};

/** Returns how many segments it has found, or -1 for no memory. */
int
departed_find(struct departed *departed, const struct group_client *client,
	      struct report *losses);
