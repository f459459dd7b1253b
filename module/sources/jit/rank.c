/* Makes the compiler's report from findings and samples. Any thread. */
#include "sources/jit/rank.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "session/symbols/lua_names.h"
#include "sources/jit/charge.h"

enum {
	/** Fewer samples than this rank nothing. */
	SAMPLES_MIN = 10,
	/** So many aborts blacklist a loop whose penalty the VM remembers. */
	ABORTS_TO_BLACKLIST = 11,
	CHAIN_MAX = 8,
	/** Flushes are a storm from this many on, and one in ten minutes. */
	STORM_FLUSHES_MIN = 3,
	STORM_PERIOD_S = 600,
	EXITS_PERCENT_MAX = 10,
	/** Fewer may be chance. */
	EXIT_SAMPLES_MIN = 15,
	/** One slow call makes several, and every program has stitches. */
	STITCH_SAMPLES_MIN = 10,
	UNPUNISHED_MAX = 16,
};

struct ranking {
	struct findings *findings;
	struct site_table *table;
	const struct profile *profile;
	struct jit_report *report;
	bool has_samples;
	struct source_cache sources;
	struct charges charges;
};

static bool
has_failed(const struct site_table *table, size_t row)
{
	return table->keys[row] != 0 && table->rows[row].has_failed;
}

/** A trace that runs into given-up code fails for that code's reason. */
static void
follow_chain(struct site_table *table, struct cause *cause)
{
	for (int i = 0; i < CHAIN_MAX && (cause->reason == REASON_BLACKLISTED ||
					  cause->reason == REASON_INNER_LOOP);
	     i++) {
		const struct site *next = site_find(table, cause->at.function,
						    cause->at.position, false);
		if (next == NULL || !next->has_failed ||
		    next->state > JIT_BLACKLISTED ||
		    next->cause.at.function == 0 || &next->cause == cause)
			return;
		*cause = next->cause;
	}
}

/** Returns the cause of a storm of flushes, or FLUSH_CAUSE_COUNT. */
static enum flush_cause
diagnose_flushes(const struct findings *findings, struct jit_report *report)
{
	const uint64_t *flushes = findings->recording.flushes;
	enum flush_cause cause = 0;
	for (int i = 0; i < FLUSH_CAUSE_COUNT; i++) {
		report->flushes += flushes[i];
		cause = flushes[i] > flushes[cause] ? (enum flush_cause)i
						    : cause;
	}
	if (flushes[FLUSH_WITHOUT_MEMORY] > 0)
		report_warn(report,
			    "machine code cannot be allocated, although "
			    "maxmcode is not reached. %s",
			    flush_advice(FLUSH_WITHOUT_MEMORY));
	uint64_t seconds =
		(findings->ended_ns - findings->started_ns) / NS_PER_SECOND;
	if (flushes[cause] < MAX(STORM_FLUSHES_MIN, seconds / STORM_PERIOD_S))
		return FLUSH_CAUSE_COUNT;
	bool is_maxtrace = cause == FLUSH_AT_MAXTRACE;
	if (cause == FLUSH_BY_CALL)
		report_warn(report,
			    "the program flushes all traces again and "
			    "again. %s",
			    flush_advice(cause));
	else if (cause != FLUSH_WITHOUT_MEMORY)
		report_warn(
			report,
			"all traces are flushed again and again at %s=%u. %s",
			is_maxtrace ? "maxtrace" : "maxmcode",
			is_maxtrace ? findings->settings.maxtrace
				    : findings->settings.maxmcode,
			flush_advice(cause));
	return cause;
}

/** In a storm, what is compiled only to be flushed has failed too, and no small
 * abort is ever made good. */
static void
blame_flushes(struct site *site, enum flush_cause storm)
{
	if (site->has_failed ? !reason_is_minor(site->cause.reason)
			     : site->compilations < 2)
		return;
	site->has_failed = true;
	site->state = JIT_ABORTING;
	site->cause = (struct cause){REASON_FLUSH + storm, .at = site->start};
}

/** A storm has one cure, so its sites become one: the costliest. */
static void
join_flushed_sites(struct ranking *ranking)
{
	uint64_t *counts = ranking->charges.counts, total = 0;
	size_t best = SITE_COUNT;
	for (size_t row = 0; row < SITE_COUNT; row++) {
		struct site *site = &ranking->table->rows[row];
		if (!has_failed(ranking->table, row) ||
		    site->cause.reason < REASON_FLUSH)
			continue;
		site->has_failed = false;
		total += counts[row];
		if (best == SITE_COUNT || counts[row] > counts[best])
			best = row;
	}
	if (best == SITE_COUNT)
		return;
	ranking->table->rows[best].has_failed = true;
	counts[best] = total;
}

static void
diagnose_rest(const struct ranking *ranking, bool has_storm)
{
	const struct findings *findings = ranking->findings;
	const struct charges *charges = &ranking->charges;
	struct jit_report *report = ranking->report;
	int unpunished = 0;
	for (size_t row = 0; row < SITE_COUNT; row++) {
		const struct site *site = &ranking->table->rows[row];
		unpunished += has_failed(ranking->table, row) &&
			      site->kind != SITE_BRANCH &&
			      site->state == JIT_ABORTING &&
			      site->aborts > 2UL * ABORTS_TO_BLACKLIST;
	}
	/* A flush forgets the penalties too. */
	if (unpunished > UNPUNISHED_MAX && !has_storm)
		report_warn(report,
			    "so many loops and functions fail that they "
			    "are never blacklisted, and the compiler keeps "
			    "trying. Mend them, or call jit.off() for "
			    "them.");
	if (ranking->has_samples && charges->in_exits >= EXIT_SAMPLES_MIN &&
	    charges->in_exits * 100 >= charges->total * EXITS_PERCENT_MAX)
		report_warn(report,
			    "%" PRIu64 "%% of CPU time goes to trace "
			    "exits. The callers of [trace exit] in the "
			    "profile show which traces are left.",
			    charges->in_exits * 100 / charges->total);
	if (findings->is_running && jit_recorder_is_waiting())
		report_warn(report, JIT_WARNING_WAITING);
	if (ranking->table->evicted_count > 0)
		report_warn(report,
			    "more sites have failed than the %d that are "
			    "kept, so some reasons are lost",
			    SITE_COUNT);
	if (!ranking->has_samples)
		report_warn(report,
			    "the sites are not ranked, for want of CPU "
			    "samples with Lua stacks; run the history or a "
			    "profile as well");
}

/** Every program has some aborts and stitches, which cost next to nothing. */
static bool
is_worth_showing(const struct ranking *ranking, size_t row)
{
	const struct site *site = &ranking->table->rows[row];
	uint64_t count = ranking->charges.counts[row];
	bool is_stitched = site->state == JIT_STITCHED;
	if (!ranking->has_samples)
		return !reason_is_minor(site->cause.reason) &&
		       (site->state != JIT_ABORTING || site->aborts > 2 ||
			site->cause.reason >= REASON_FLUSH);
	bool is_lasting = site->state != JIT_ABORTING ||
			  site->aborts >= ABORTS_TO_BLACKLIST;
	uint64_t permille_min = is_stitched ? 50 : is_lasting ? 1 : 10;
	uint64_t count_min = is_stitched  ? STITCH_SAMPLES_MIN
			     : is_lasting ? 2
					  : 3;
	return count >= count_min &&
	       count * 1000 >= ranking->charges.total * permille_min;
}

/** As the profile calls it, which also knows the names that callers use. */
static void
name_function(struct ranking *ranking, size_t row, struct jit_site *shown)
{
	const struct function_origin *origin =
		&ranking->table->rows[row].start.origin;
	uint32_t id = ranking->charges.functions[row];
	if (id != 0) {
		const struct profile *profile = ranking->profile;
		const struct profile_function *function =
			profile_function(profile, id);
		const char *name = profile_string(profile, function->name);
		int suffix = snprintf(NULL, 0, " (%s:%u)",
				      profile_string(profile, function->file),
				      function->first_line);
		snprintf(shown->function, sizeof(shown->function), "%.*s",
			 (int)strlen(name) - suffix, name);
		return;
	}
	char name[FUNCTION_NAME_MAX] = "";
	struct lua_label label;
	lua_name_from_source(&ranking->sources, origin, "", name);
	lua_label_init(&label, origin, name);
	snprintf(shown->function, sizeof(shown->function), "%s", label.name);
}

static void
show_site(struct ranking *ranking, size_t row, double seconds_per_count)
{
	const struct site *site = &ranking->table->rows[row];
	struct jit_site shown = {.line = site->start.line,
				 .at_line = site->cause.at.line,
				 .state = site->state,
				 .aborts = site->aborts,
				 .seconds =
					 (double)ranking->charges.counts[row] *
					 seconds_per_count};
	lua_chunk_label(shown.file, site->start.origin.chunk);
	if (site->cause.at.function != 0)
		lua_chunk_label(shown.at_file, site->cause.at.origin.chunk);
	name_function(ranking, row, &shown);
	reason_explain(&site->cause, &shown);
	jit_report_add_site(ranking->report, &shown);
}

static bool
fill_report(struct ranking *ranking)
{
	const struct findings *findings = ranking->findings;
	struct jit_report *report = ranking->report;
	struct site_table *table = ranking->table;
	report->enabled = findings->settings.is_on;
	report->running = findings->is_running;
	report->traces = findings->trace_count;
	if (!report->enabled)
		report_warn(report, JIT_WARNING_OFF);
	enum flush_cause storm = diagnose_flushes(findings, report);
	for (size_t row = 0; row < SITE_COUNT; row++) {
		if (has_failed(table, row))
			follow_chain(table, &table->rows[row].cause);
		if (table->keys[row] != 0 && storm != FLUSH_CAUSE_COUNT)
			blame_flushes(&table->rows[row], storm);
	}
	const struct profile *profile = ranking->profile;
	if (profile != NULL &&
	    !charge_samples(table, profile, &ranking->charges))
		return false;
	ranking->has_samples =
		profile != NULL && ranking->charges.in_lua >= SAMPLES_MIN;
	double seconds_per_count =
		ranking->has_samples
			? (double)profile->report.interval_ns / NS_PER_SECOND
			: 0;
	report->cpu_seconds =
		(double)ranking->charges.total * seconds_per_count;
	diagnose_rest(ranking, storm != FLUSH_CAUSE_COUNT);
	join_flushed_sites(ranking);
	for (size_t row = 0; row < SITE_COUNT; row++) {
		if (has_failed(table, row) && is_worth_showing(ranking, row))
			show_site(ranking, row, seconds_per_count);
	}
	return true;
}

struct jit_report *
jit_rank(struct findings *findings, const struct profile *profile)
{
	struct ranking *ranking = memory_new(1, sizeof(*ranking));
	struct jit_report *report = memory_new(1, sizeof(*report));
	bool is_done = ranking != NULL && report != NULL;
	if (is_done) {
		ranking->findings = findings;
		ranking->table = &findings->recording.sites;
		ranking->profile = profile;
		ranking->report = report;
		is_done = fill_report(ranking);
		source_cache_destroy(&ranking->sources);
	}
	memory_free(ranking);
	if (is_done)
		return report;
	memory_free(report);
	return NULL;
}
