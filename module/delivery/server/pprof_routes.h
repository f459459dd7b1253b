/* The routes of Go's net/http/pprof. The server's thread, or the worker. */
#pragma once

#include "delivery/http/request.h"

request_step pprof_answer_index, pprof_answer_cpu, pprof_answer_heap;
