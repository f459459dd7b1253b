/* What malloc() leaves unsaid. Any ordinary thread. */
#include "base/os/arena.h"

#include "base/pages.h"

/** More than any one block that libelf or libdw asks for. */
enum { PLENTY = 128 << 20 };

bool
arena_has_run_out(void)
{
	if (errno != ENOMEM)
		return false;
	void *pages = pages_map(PLENTY);
	pages_unmap(pages, PLENTY);
	errno = pages == NULL ? ENOMEM : 0;
	return pages == NULL;
}
