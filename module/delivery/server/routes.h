/* The paths that give data or act on the profiler. The server's thread. */
#pragma once

#include "delivery/http/request.h"

/** NULL when there is no such route. */
const struct route *
route_find(const char *path);

/* Those of diagnosis_routes.c, jit_routes.c and pprof_routes.c. */
request_step diagnosis_answer, diagnosis_answer_download;
request_step jit_answer_start, jit_answer_stop, jit_answer_report,
	jit_answer_retry;
request_step pprof_answer_index, pprof_answer_cpu, pprof_answer_heap;
