/* The source of parked requests. */
#pragma once

void
parked_after_fork(void);
