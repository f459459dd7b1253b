/* Lets our signals reach a thread that the host began with them blocked. */
#pragma once

/** Unblocks them on this thread, and returns those that were blocked. */
unsigned
signal_mask_open(void);

/** Blocks those again. */
void
signal_mask_restore(unsigned blocked);
