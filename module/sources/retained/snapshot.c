/* Takes the view `retained`. Any thread. */
#include "sources/retained/snapshot.h"

#include "reading/probe/probe.h"
#include "session/session.h"
#include "sources/retained/retained.h"

int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error)
{
	struct target target = session_target();
	if (vm_probed_layout(error) == NULL)
		return -1;
	if (target_check(&target, error) != 0)
		return -1;
	return retained_profile(&target.vm, query->max_pause_ns, profile,
				error);
}
