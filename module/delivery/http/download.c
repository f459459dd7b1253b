/* Streams a body. See download.h for where it runs. */
#include "delivery/http/download.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/os/futex.h"
#include "base/util.h"

/** A whole body frees the worker at once, and has a Content-Length. */
enum { HELD_MAX = 6 << 20, WHOLE_MAX = 4 << 20, SMALL_BODY = 32 << 10 };

static _Atomic ssize_t held;

static bool
download_pass(struct download *download, uint32_t from, uint32_t to)
{
	return atomic_compare_exchange_strong(&download->owner, &from, to);
}

static bool
download_take(struct sink *sink, struct buffer *body)
{
	struct download *download = (struct download *)sink;
	if (download_pass(download, OWNER_WORKER, OWNER_SERVER)) {
		download->wake();
		futex_wait_while(&download->owner, OWNER_SERVER,
				 DEADLINE_NEVER);
	}
	if (download->owner == OWNER_NOBODY)
		error_set(&sink->failure, ECONNABORTED, "the client has gone");
	if (sink->threshold > SINK_THRESHOLD) {
		buffer_destroy(body);
		body->sink = sink;
		sink->threshold = SINK_THRESHOLD;
	}
	return sink->failure.code == 0;
}

void
download_begin(struct download *download, struct buffer *body,
	       void (*wake)(void))
{
	ssize_t room = MIN(HELD_MAX - held, WHOLE_MAX);
	download->sink = (struct sink){download_take,
				       .threshold = MAX(room, SMALL_BODY)};
	download->wake = wake;
	body->sink = &download->sink;
}

void
download_ask_for_more(struct download *download)
{
	download_pass(download, OWNER_SERVER, OWNER_WORKER);
	futex_wake(&download->owner);
}

void
download_cancel(struct download *download)
{
	futex_set(&download->owner, OWNER_NOBODY);
}

void
download_count_held(ssize_t size)
{
	held += size;
}
