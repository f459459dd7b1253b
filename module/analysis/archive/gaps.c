/* Compares the spans of segments with what their notes say. Any thread. */
#include "analysis/archive/gaps.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/descriptors.h"
#include "base/os/io_thread.h"

#define PRUNED_PATH "%s/.pruned"

json_t *
gap_add_notes(json_t *notes, int64_t age_ns, int64_t pause_ns)
{
	notes = json_with(notes, "age", json_integer(age_ns / NS_PER_MS));
	return json_with(notes, "pause", json_integer(pause_ns / NS_PER_MS));
}

static int64_t
noted_ns(const json_t *notes, const char *name)
{
	json_int_t ms = json_integer_value(json_object_get(notes, name));
	return MIN(MAX(ms, 0), INT64_MAX / NS_PER_MS / 4) * NS_PER_MS;
}

static bool
has_notes(const json_t *notes)
{
	return json_object_get(notes, "age") != NULL;
}

json_t *
gap_copy_notes(json_t *notes, const json_t *first)
{
	return has_notes(first) ? gap_add_notes(notes, noted_ns(first, "age"),
						noted_ns(first, "pause"))
				: notes;
}

struct time_span
gap_before(const struct segment *segment, const json_t *notes, int64_t known_ns)
{
	/* Without notes, only a hole between two segments can be seen. */
	int64_t began_ns = has_notes(notes) || known_ns == INT64_MIN
				   ? segment->from_ns - noted_ns(notes, "age")
				   : known_ns;
	return (struct time_span){MAX(known_ns, began_ns),
				  segment->from_ns - noted_ns(notes, "pause")};
}

void
gaps_note_pruning(const char *directory)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), PRUNED_PATH, directory);
	descriptor_close(
		descriptor_open(path, O_RDONLY | O_CREAT | O_NOFOLLOW, 0644));
}

/** Pruning takes the earliest ends first, so none that is later than this. */
static int64_t
pruned_up_to(const struct segments *segments)
{
	char path[PATH_MAX];
	struct stat file;
	snprintf(path, sizeof(path), PRUNED_PATH, segments->directory);
	io_begin();
	int64_t end_ns = stat(path, &file) == 0 ? INT64_MAX : INT64_MIN;
	io_end();
	for (size_t i = 0; i < segments->count; i++) {
		if (!segments->all[i].is_replaced)
			end_ns = MIN(end_ns, segments->all[i].to_ns);
	}
	return end_ns;
}

static struct time_span
find_gap(const struct segments *segments, const struct segment *segment,
	 int64_t known_ns)
{
	struct error ignored;
	json_t *notes = segment_notes(segments->directory, segment, &ignored);
	/* Whoever wants its samples is told why it cannot be read. */
	struct time_span gap = notes != NULL
				       ? gap_before(segment, notes, known_ns)
				       : (struct time_span){0};
	json_decref(notes);
	return gap;
}

void
gaps_visit(const struct segments *segments, struct time_span span,
	   void (*visit)(const struct segment *after, struct time_span gap,
			 void *argument),
	   void *argument)
{
	int64_t pruned_ns = pruned_up_to(segments), known_ns = INT64_MIN;
	for (size_t i = 0; i < segments->count; i++) {
		const struct segment *segment = &segments->all[i];
		if (i > 0 && !segment_is_of_run(segment, segment - 1))
			known_ns = INT64_MIN;
		if (segment->is_replaced)
			continue;
		struct time_span gap = {0};
		if (segment->is_lost)
			gap = (struct time_span){
				MAX(known_ns, segment->from_ns),
				segment->to_ns};
		else if (MAX(known_ns, span.from_ns) < segment->from_ns &&
			 known_ns < span.to_ns)
			gap = find_gap(segments, segment, known_ns);
		if (MAX(gap.from_ns, span.from_ns) <
			    MIN(gap.to_ns, span.to_ns) &&
		    (segment->is_lost || known_ns != INT64_MIN ||
		     gap.to_ns > pruned_ns))
			visit(segment, gap, argument);
		if (!segment->is_lost)
			known_ns = segment->to_ns;
	}
}
