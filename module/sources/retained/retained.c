/* Has a copy of the process search the heap, and reads its answer. */
#include "sources/retained/retained.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/util.h"
#include "reading/probe/probe.h"
#include "session/session.h"
#include "sources/retained/process_copy.h"
#include "sources/retained/search.h"

enum {
	/** Less than a group waits for a member. */
	TIMEOUT_SECONDS = 25,
	MEMORY_FLOOR = 96 << 20,
	TRAIL_SIZE = 200,
};

#define MIB 0x1p20

/** In pages that the copy shares. */
struct answer {
	struct vm vm;
	bool is_complete;
	uint64_t heap_size;
	struct path_rows paths;
};

static size_t
memory_limit(const struct answer *answer)
{
	return MEMORY_FLOOR + answer->heap_size / 2;
}

static void
search_in_copy(void *argument)
{
	struct answer *answer = argument;
	struct vm vm = answer->vm;
	struct search search;
	answer->heap_size = vm_heap_size(&vm);
	if (!search_create(&search, &vm, memory_limit(answer)))
		return;
	references_follow(&search);
	paths_write_rows(&search.paths, &vm, &answer->paths);
	answer->is_complete = !search.failed;
}

/** The end of a row's path, which stands in for a file: `app.cache > items`. */
static const char *
write_trail(const struct path_rows *paths, uint32_t number,
	    char trail[TRAIL_SIZE])
{
	static const char joint[] = " > ";
	char *end = trail + TRAIL_SIZE - 1, *at = end;
	*end = '\0';
	for (; number != 0; number = paths->rows[number - 1].holder) {
		const char *name = paths->rows[number - 1].name;
		size_t length = strlen(name),
		       gap = at < end ? strlen(joint) : 0;
		if (length + gap > (size_t)(at - trail))
			break;
		at -= length + gap;
		mempcpy(mempcpy(at, name, length), joint, gap);
	}
	return at;
}

static void
add_samples(struct profile *profile, uint32_t stack, const struct held *held)
{
	static const char *const names[HELD_FIRST + HELD_TYPES] = {
		[VM_STRING] = "string",       [HELD_INTERNAL] = "internal",
		[VM_COROUTINE] = "coroutine", [VM_PROTO] = "prototype",
		[VM_FUNCTION] = "function",   [VM_TRACE_OBJECT] = "trace",
		[VM_CDATA] = "cdata",         [VM_TABLE] = "table",
		[VM_USERDATA] = "userdata"};
	for (int i = 0; i < HELD_TYPES; i++) {
		if (held->bytes[i] == 0)
			continue;
		uint32_t labels = profile_add_label(profile, 0, "type",
						    names[HELD_FIRST + i]);
		profile_add_memory(profile,
				   (struct profile_sample){.stack = stack,
							   .labels = labels},
				   (struct profile_memory){
					   .live_objects = held->objects[i],
					   .live_bytes = held->bytes[i]});
		report_count(&profile->report, VM_INTERP, 1);
	}
}

static void
add_paths(struct profile *profile, const struct path_rows *paths)
{
	uint32_t *stacks = memory_new(paths->count + 1, sizeof(*stacks));
	profile->failed |= stacks == NULL;
	for (uint32_t i = 0; stacks != NULL && i < paths->count; i++) {
		const struct path_row *row = &paths->rows[i];
		char trail[TRAIL_SIZE];
		uint32_t function = profile_add_function(
			profile,
			row->name[0] == '[' ? FUNCTION_MARKER : FUNCTION_NATIVE,
			row->name,
			row->file[0] != '\0'
				? row->file
				: write_trail(paths, row->holder, trail),
			row->line);
		stacks[i + 1] = profile_add_call(profile, stacks[row->holder],
						 function, 0);
		add_samples(profile, stacks[i + 1], &row->held);
	}
	memory_free(stacks);
}

static int
read_answer(const struct answer *answer, struct profile *profile,
	    struct error *error)
{
	if (!answer->is_complete)
		return error_set(error, ENOMEM,
				 "the search of the heap did not get the "
				 "memory that it needs; its limit is %zu MiB",
				 memory_limit(answer) >> 20);
	add_paths(profile, &answer->paths);
	uint64_t rest = growth_of(answer->heap_size - profile_total(profile));
	if (rest > MAX(answer->heap_size / 10, 1 << 20))
		report_warn(&profile->report,
			    "%.1f of the Lua heap's %.1f MiB are not shown: "
			    "garbage that waits for the collector, or the "
			    "entries of a table that was being resized",
			    (double)rest / MIB,
			    (double)answer->heap_size / MIB);
	return profile->failed ? error_out_of_memory(error) : 0;
}

static int
check_pause(int64_t max_pause_ns, struct error *error)
{
	int64_t pause_ns = process_copy_expected_pause_ns();
	if (pause_ns <= max_pause_ns)
		return 0;
	return error_set(
		error, EBUSY,
		"a snapshot of this process would pause it for about %.1f ms, "
		"and option 'max_pause' allows %g; raise that to insist",
		(double)pause_ns / NS_PER_MS, (double)max_pause_ns / NS_PER_MS);
}

int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error)
{
	struct target target = session_target();
	if (vm_probed_layout(error) == NULL ||
	    target_check(&target, error) != 0)
		return -1;
	if (target.vm.layout.heap.registry == 0)
		return error_set(error, ENOTSUP,
				 "cannot find the roots of this VM's heap");
	if (check_pause(query->max_pause_ns, error) != 0)
		return -1;
	struct answer *answer =
		mmap(NULL, sizeof(*answer), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (answer == MAP_FAILED)
		return error_out_of_memory(error);
	answer->vm = target.vm;
	answer->vm.mode = PEEK_BY_LOAD;
	/* In a group, an id of 0 would mean that the member has no profile. */
	struct report *report = &profile->report;
	*report = (struct report){.id = UINT32_MAX,
				  .origin = ORIGIN_HEAP,
				  .pid = getpid(),
				  .mode = MODE_STACK,
				  .measure = MEASURE_RETAINED,
				  .interval_ns = 1,
				  .started_ns = clock_ns(CLOCK_REALTIME)};
	gethostname(report->hostname, sizeof(report->hostname) - 1);
	int status = process_copy_run(search_in_copy, answer, TIMEOUT_SECONDS,
				      error);
	if (status == 0)
		status = read_answer(answer, profile, error);
	munmap(answer, sizeof(*answer));
	return status;
}
