/*
 * The routes as a group answers them: all members at once, merged. Most run
 * twice: to ask, and then with the fanout as the request's state. The server's
 * thread.
 */
#pragma once

#include "delivery/http/request.h"

request_step group_answer_start, group_answer_report, group_answer_download,
	group_answer_scrape, group_answer_list, group_answer_requests,
	group_answer_workers, group_answer_memory, group_answer_memory_history,
	group_answer_stack, group_answer_diagnosis;

/** For all routes under /profile/jit. */
request_step group_answer_jit;

/** Passes on the JSON of the one worker that the request names. */
request_step group_answer_one;

/** Each member's series and the totals of all that ever were; and its part. */
request_step group_answer_metrics, member_answer_metrics;
