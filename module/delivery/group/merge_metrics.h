/* /metrics in a group. The server's thread. */
#pragma once

#include "delivery/http/request.h"

/** The series of each member, and the totals of all that ever were. */
request_step group_answer_metrics;

/** A member's part in that, on its private socket. */
request_step member_answer_metrics;
