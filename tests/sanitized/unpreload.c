/*
 * Preloaded into a host beside a sanitizer, to keep that from the programs that
 * the host runs: curl hangs under it.
 */
#include <stdlib.h>

__attribute__((constructor)) static void
forget_preload(void)
{
	unsetenv("LD_PRELOAD");
}
