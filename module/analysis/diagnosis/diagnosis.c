/* Runs the rules, and leaves one finding for each cause. Any thread. */
#include "analysis/diagnosis/diagnosis.h"

#include <math.h>
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"

enum {
	/** Percent. Beside a saturated worker, the others are below this. */
	IDLE_WORKER_BUSY_MAX = 25,
	FINDINGS_MAX = 10,
};

json_t *
diagnosis_examine(struct evidence *evidence)
{
	struct diagnosis diagnosis = {evidence, json_array(),
				      .loads = json_array()};
	check_threads(&diagnosis);
	check_requests(&diagnosis);
	check_memory(&diagnosis);
	json_t *lacks = json_object();
	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (evidence->lacks[kind][0] != '\0')
			lacks = json_with(
				lacks, finding_kind_names[kind],
				json_clean_text(evidence->lacks[kind]));
	}
	const struct report *report = &evidence->parts[PART_TIME].report;
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "findings",
			 diagnosis.findings, "loads", diagnosis.loads, "lacks",
			 lacks, "seconds",
			 json_ratio(report->duration_ns / NS_PER_MS, 1000),
			 "warnings", report_warnings_to_json(report));
}

static const json_t *
rank_field(const json_t *finding, const char *key)
{
	return json_object_get(json_object_get(finding, "ranking"), key);
}

/** The items of one array of each examination. */
static json_t *
gather(const json_t *examinations, const char *key)
{
	json_t *all = json_array();
	for (size_t i = 0; i < json_array_size(examinations); i++) {
		json_t *items =
			json_object_get(json_array_get(examinations, i), key);
		if (json_is_array(items))
			all = json_with_items(all, json_incref(items));
	}
	return all;
}

static bool
spends_cpu(const json_t *finding)
{
	double precedence =
		json_number_value(rank_field(finding, "precedence"));
	return precedence >= PRECEDENCE_UNCOMPILED &&
	       precedence <= PRECEDENCE_CPU;
}

static bool
is_caller_of(const json_t *caller, const json_t *callee)
{
	return json_string_length(rank_field(callee, "caller")) > 0 &&
	       json_equal(rank_field(caller, "function"),
			  rank_field(callee, "caller"));
}

/** A closure in a loop costs in the loop, in itself and in the collector. */
static bool
has_same_cause(const json_t *a, const json_t *b)
{
	return json_equal(rank_field(a, "activity"),
			  rank_field(b, "activity")) &&
	       (json_equal(rank_field(a, "function"),
			   rank_field(b, "function")) ||
		(spends_cpu(a) && spends_cpu(b) &&
		 (is_caller_of(a, b) || is_caller_of(b, a))));
}

/** Sorts by a number that it makes of the ranking, the greatest first. */
static json_t *
sort_findings(json_t *findings, bool by_precedence)
{
	for (size_t i = 0; i < json_array_size(findings); i++) {
		json_t *finding = json_array_get(findings, i);
		const json_t *ranking = json_object_get(finding, "ranking");
		double order = json_number_at(ranking, "gravity") -
			       by_precedence * 10 *
				       json_number_at(ranking, "precedence");
		json_object_set_new(finding, "order", json_real(order));
	}
	return json_sorted(findings, "order", true);
}

/** It is as severe as the worst of them, and has the workers of all. */
static bool
absorb(json_t *kept, const json_t *other)
{
	json_t *ranking = json_object_get(kept, "ranking"),
	       *workers = json_object_get(kept, "workers"),
	       *worker = json_object_get(other, "worker");
	bool is_new = true;
	for (size_t i = 0; i < json_array_size(workers); i++)
		is_new &= !json_equal(json_array_get(workers, i), worker);
	json_real_set(json_object_get(ranking, "gravity"),
		      MAX(json_number_at(ranking, "gravity"),
			  json_number_value(rank_field(other, "gravity"))));
	return !is_new || json_array_append(workers, worker) == 0;
}

static json_t *
one_for_each_cause(json_t *findings)
{
	findings = sort_findings(findings, true);
	json_t *kept = findings != NULL ? json_array() : NULL;
	for (size_t i = 0; kept != NULL && i < json_array_size(findings); i++) {
		json_t *finding = json_array_get(findings, i);
		size_t at = 0;
		while (at < json_array_size(kept) &&
		       !has_same_cause(json_array_get(kept, at), finding))
			at++;
		if (at == json_array_size(kept))
			kept = json_with_item(
				kept, json_with(json_incref(finding), "workers",
						json_array()));
		if (kept != NULL &&
		    !absorb(json_array_get(kept, at), finding)) {
			json_decref(kept);
			kept = NULL;
		}
	}
	json_decref(findings);
	return sort_findings(kept, false);
}

struct pool {
	int count, busy_count;
	/** Of the busiest thread, in percent. */
	double busy;
};

static struct pool
count_workers(const json_t *loads)
{
	struct pool pool = {0};
	for (size_t i = 0; i < json_array_size(loads); i++) {
		const json_t *load = json_array_get(loads, i);
		bool is_worker =
			json_is_true(json_object_get(load, "is_worker"));
		pool.count += is_worker;
		pool.busy_count += is_worker && json_number_at(load, "busy") >=
							IDLE_WORKER_BUSY_MAX;
		pool.busy = MAX(pool.busy, json_number_at(load, "busy"));
	}
	return pool;
}

/**
 * Requests on one connection load one worker too, but their cure is that of
 * `cpu`. So only other work makes this a finding of the kind `thread`.
 */
static json_t *
with_workers(json_t *finding, struct pool pool)
{
	size_t count = json_array_size(json_object_get(finding, "workers"));
	double worker = json_number_at(finding, "worker");
	bool is_alone = pool.busy_count == 1 && count == 1 &&
			strcmp(json_text_at(finding, "kind"), "cpu") == 0;
	if (is_alone && json_is_true(rank_field(finding, "is_background")))
		finding = json_with(finding, "kind", json_string("thread"));
	const char *summary = json_text_at(finding, "summary");
	finding = json_with(
		finding, "summary",
		is_alone ? json_sprintf(
				   "%s That is worker %.0f, while the others "
				   "have little to do.",
				   summary, worker)
			 : json_sprintf(
				   "%s This is so in %zu of %d workers; the "
				   "figures are those of %.0f.",
				   summary, count, pool.count, worker));
	return json_with(finding, "evidence",
			 json_sprintf("%s&labels=worker:%.0f",
				      json_text_at(finding, "evidence"),
				      worker));
}

static json_t *
finish_findings(json_t *findings, struct pool pool)
{
	json_t *finished = findings != NULL ? json_array() : NULL;
	for (size_t i = 0; i < MIN(json_array_size(findings), FINDINGS_MAX);
	     i++) {
		json_t *finding = json_incref(json_array_get(findings, i));
		if (pool.count > 1)
			finding = with_workers(finding, pool);
		else
			json_object_del(finding, "workers");
		json_object_del(finding, "worker");
		json_object_del(finding, "ranking");
		json_object_del(finding, "order");
		finished = json_with_item(finished, finding);
	}
	json_decref(findings);
	return finished;
}

/** A worker that got no requests is no gap, as long as another has checked. */
static json_t *
list_lacks(const json_t *examinations)
{
	json_t *list = json_array();
	for (int kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		const char *name = finding_kind_names[kind], *reason = "";
		bool is_checked = false;
		for (size_t i = 0; i < json_array_size(examinations); i++) {
			const json_t *lacks = json_object_get(
				json_array_get(examinations, i), "lacks");
			const char *own = json_text_at(lacks, name);
			is_checked |= lacks != NULL && *own == '\0';
			reason = *own != '\0' ? own : reason;
		}
		if (*reason != '\0' &&
		    !(is_checked && strcmp(reason, LACK_OF_REQUESTS) == 0))
			list = json_with_item(
				list, json_sprintf("%s: %s", name, reason));
	}
	return list;
}

static json_t *
list_warnings(const json_t *examinations)
{
	json_t *all = gather(examinations, "warnings");
	struct report report = {0};
	for (size_t i = 0; i < json_array_size(all); i++) {
		const char *text = json_string_value(json_array_get(all, i));
		/* The rule for threads has judged that. */
		if (text != NULL && strcmp(text, WARNING_OTHER_THREADS) != 0)
			report_warn(&report, "%s", text);
	}
	json_decref(all);
	return report_warnings_to_json(&report);
}

json_t *
diagnosis_conclude(json_t *examinations)
{
	json_t *loads = gather(examinations, "loads");
	bool has_room = examinations != NULL && loads != NULL;
	struct pool pool = count_workers(loads);
	double seconds = 0;
	for (size_t i = 0; i < json_array_size(examinations); i++)
		seconds = MAX(seconds,
			      json_number_at(json_array_get(examinations, i),
					     "seconds"));
	json_t *findings = has_room ? gather(examinations, "findings") : NULL;
	findings = finish_findings(one_for_each_cause(findings), pool);
	json_t *json =
		json_pack("{s:o, s:o, s:f, s:f, s:o}", "findings", findings,
			  "not_checked", list_lacks(examinations), "seconds",
			  seconds, "busy", round(10 * pool.busy) / 10,
			  "warnings", list_warnings(examinations));
	json_decref(loads);
	json_decref(examinations);
	return json;
}
