/* The routes under /profile/jit. The worker. */
#pragma once

#include "delivery/http/request.h"

request_step jit_answer_start, jit_answer_stop, jit_answer_report,
	jit_answer_retry;
