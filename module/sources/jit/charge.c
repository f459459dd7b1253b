/* Joins sites and samples by function and line. Any thread. */
#include "sources/jit/charge.h"

#include <stdio.h>
#include <string.h>

#include "analysis/profile/roles.h"
#include "base/memory.h"
#include "base/text.h"
#include "reading/vm/chunk_name.h"
#include "sources/jit/reasons.h"

/** A loop that fails is also to blame for what it calls, this many deep. */
enum { CALLS_MAX = 2 };

/** The rows of the sites that cover lines of each function. */
struct coverage {
	const struct site_table *table;
	const struct profile *profile;
	/** Those of function `id` begin where those of `id - 1` end. */
	uint32_t *ends;
	struct buffer rows;
};

static bool
is_function_of(const struct profile *profile, uint32_t id,
	       const struct function_origin *origin)
{
	const struct profile_function *function = profile_function(profile, id);
	if (function->first_line != origin->first_line)
		return false;
	char file[LUA_FILE_MAX], tag[sizeof("~01234567 (")];
	lua_chunk_label(file, origin->chunk);
	struct buffer clean = {0};
	text_append_clean(&clean, file, strlen(file));
	bool is_same = strcmp(buffer_text(&clean),
			      profile_string(profile, function->file)) == 0;
	buffer_destroy(&clean);
	/* Functions that are otherwise alike have their fingerprints shown. */
	const char *name = profile_string(profile, function->name);
	snprintf(tag, sizeof(tag), "~%08x (", origin->fingerprint);
	return is_same &&
	       (origin->fingerprint == 0 || name[strcspn(name, "~(")] != '~' ||
		strstr(name, tag) != NULL);
}

static void
cover_function(struct coverage *coverage, uint32_t id, struct charges *charges)
{
	const struct profile *profile = coverage->profile;
	for (uint32_t row = 0; row < SITE_COUNT; row++) {
		const struct site *site = &coverage->table->rows[row];
		if (coverage->table->keys[row] == 0 || !site->has_failed)
			continue;
		bool covers = is_function_of(profile, id, &site->start.origin);
		if (covers)
			charges->functions[row] = id;
		/* The trace runs up to a stitch, so only that line is slow. */
		if (site->state == JIT_STITCHED)
			covers = is_function_of(profile, id,
						&site->cause.at.origin);
		if (covers)
			buffer_append(&coverage->rows, &row, sizeof(row));
	}
}

/** Users cannot mend the host's own Lua. */
static bool
is_worth_fixing(const struct site *site)
{
	const char *chunk = site->start.origin.chunk;
	return (site->state != JIT_ABORTING ||
		!reason_is_minor(site->cause.reason)) &&
	       (*chunk != '@' || role_of_lua_file(chunk + 1) != ROLE_HOST);
}

/**
 * How well the site explains a sample on that line, `depth` calls out; 0 for
 * not at all. A real cause counts most, then depth, then a narrow range.
 */
static uint64_t
fitness(const struct site *site, uint32_t line, int depth, enum vm_state state)
{
	if (site->state == JIT_STITCHED) {
		/* While a trace is left, the line is not known. */
		bool is_there =
			depth == 0 &&
			(line == site->cause.at.line || state == VM_EXIT) &&
			state != VM_GC && state < VM_RECORD;
		return is_there ? UINT64_C(1) << 48 | (site->kind == SITE_LOOP)
				: 0;
	}
	/* The compiler's own time is lost only if it is spent again and again.
	 */
	bool is_lost = state == VM_INTERP || state == VM_LFUNC ||
		       state == VM_FFUNC ||
		       (site->cause.reason >= REASON_FLUSH &&
			state >= VM_RECORD && state <= VM_ASM);
	if (!is_lost || line < site->first_line || line > site->last_line)
		return 0;
	return (uint64_t)is_worth_fixing(site) << 49 |
	       (uint64_t)(CALLS_MAX - depth) << 36 |
	       (uint64_t)(SITE_BRANCH - site->kind) << 32 |
	       (UINT32_MAX - (site->last_line - site->first_line));
}

static void
charge_sample(const struct coverage *coverage,
	      const struct profile_sample *sample, struct charges *charges)
{
	const struct profile *profile = coverage->profile;
	const uint32_t *rows = (const void *)buffer_text(&coverage->rows);
	uint64_t best = 0;
	uint32_t blamed = 0;
	int depth = 0;
	for (uint32_t id = sample->stack; id != 0 && depth <= CALLS_MAX;
	     id = profile_stack(profile, id)->caller) {
		const struct profile_frame *frame = profile_frame(
			profile, profile_stack(profile, id)->frame);
		uint32_t function = frame->function;
		if (profile_function(profile, function)->kind != FUNCTION_LUA)
			continue;
		for (uint32_t i = coverage->ends[function - 1];
		     i < coverage->ends[function]; i++) {
			uint64_t fit =
				fitness(&coverage->table->rows[rows[i]],
					frame->line, depth, sample->state);
			blamed = fit > best ? rows[i] : blamed;
			best = MAX(best, fit);
		}
		depth++;
	}
	charges->total += sample->count;
	charges->in_lua += depth > 0 ? sample->count : 0;
	charges->in_exits +=
		sample->state == VM_EXIT && best == 0 ? sample->count : 0;
	charges->counts[blamed] += best > 0 ? sample->count : 0;
}

bool
charge_samples(const struct site_table *table, const struct profile *profile,
	       struct charges *charges)
{
	struct coverage coverage = {
		table, profile,
		.ends = memory_new(profile->functions.count + 1,
				   sizeof(uint32_t))};
	if (coverage.ends == NULL)
		return false;
	for (uint32_t id = 1; id <= profile->functions.count; id++) {
		if (profile_function(profile, id)->kind == FUNCTION_LUA)
			cover_function(&coverage, id, charges);
		coverage.ends[id] = coverage.rows.size / sizeof(uint32_t);
	}
	bool has_room = !coverage.rows.failed;
	for (uint32_t i = 0; has_room && i < profile->sample_count; i++) {
		if (!state_is_wait(profile->samples[i].state))
			charge_sample(&coverage, &profile->samples[i], charges);
	}
	memory_free(coverage.ends);
	buffer_destroy(&coverage.rows);
	return has_room;
}
