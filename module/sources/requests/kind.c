/* The kind `requests`: the latest slow ones, with their stacks. Any thread. */
#include "session/session.h"
#include "sources/history/past.h"
#include "sources/history/recording.h"
#include "sources/requests/rows/slow_requests.h"

enum { SLOWER_THAN_MS_DEFAULT = 100, KEEP_DEFAULT = 100, KEEP_MAX = 1000 };

static int
parse(struct options options, struct start_options *start, struct error *error)
{
	double ms = SLOWER_THAN_MS_DEFAULT;
	start->clock = PROFILE_CLOCK_REQUEST;
	start->own[REQUESTS_KEEP] = KEEP_DEFAULT;
	if (option_integer(options, "keep", 1, KEEP_MAX,
			   &start->own[REQUESTS_KEEP], error) != 0 ||
	    option_duration(options, "slower_than", NS_PER_MS, 0, 3600000, &ms,
			    error) != 0)
		return -1;
	start->own[REQUESTS_SLOWER_THAN_NS] = __builtin_llround(ms * NS_PER_MS);
	return 0;
}

static void
configure(struct window *window, const struct start_options *options)
{
	struct request_log *log = request_log(window);
	log->slower_than_ns = options->own[REQUESTS_SLOWER_THAN_NS];
	log->keep = options->own[REQUESTS_KEEP];
	log->quick_stride = options->is_private;
	if (window->opened_ns == 0)
		log->entries = TABLE_OF(uint64_t, struct request_entry);
	log->entries.budget = &session.store.budget;
}

static void
destroy(struct window *window)
{
	table_clear(&request_log(window)->entries);
}

const struct kind kind_requests = {
	.name = "requests",
	.options = OPTIONS("slower_than", "keep", "interval"),
	.query_options = OPTIONS(QUERY_OPTIONS, "request"),
	.download_suffix = "/download",
	.needs_first_vm = true,
	.resumes = true,
	.parse = parse,
	.export = past_export_requests,
	.state_size = sizeof(struct request_log),
	.row_size = sizeof(struct request_row),
	.configure = configure,
	.add = requests_add,
	.prune = requests_prune,
	.destroy = destroy,
	.hand_over = recording_hand_over_requests,
};
