/* What happens to the session unasked. */
#pragma once

/** Once, before anything else uses the session. */
void
collector_init(void);
