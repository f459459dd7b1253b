/*
 * The routes as a group answers them: all members at once, merged. A
 * connection's thread.
 */
#pragma once

#include "http/routes.h"

route_answer gather_start, gather_report, gather_download, gather_scrape,
	gather_list, gather_workers, gather_stack;

/** Passes on the JSON of the one worker that the request names. */
route_answer gather_one;
