/* Why requests take long: `slow` and `waiting`. Any thread. */

#include "analysis/diagnosis/rules.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/util.h"

enum {
	/** Percent of the time of slow requests, to be looked at at all. */
	HOTSPOT_SHARE_MIN = 10,
	/** Percent of the profile's length, summed over the requests. */
	TOTAL_TIME_MIN = 5,
	/** What a slow request spends in the function, on average. */
	SLOW_MS_MIN = 75,
	/** So many requests of the same route must be seen without it. */
	OTHERS_MIN = 3,
	/** Percent of the time of all requests. */
	WAITING_SHARE_MIN = 30,
	/** The same, where requests cannot be told apart. */
	UNTAGGED_SHARE_MIN = 50,
	/** Percent. On so busy a thread, a wait that is over still goes on. */
	SATURATED_BUSY_MIN = 90,
};

struct request_case {
	struct diagnosis *diagnosis;
	const struct profile *profile;
	struct threads threads;
	struct attribution attribution;
	/** The time of all requests, and of the slow ones, in counts. */
	double total, slow_total;
};

/** How requests differ in one function. */
struct comparison {
	/** Slow ones that have it, as seen. */
	uint32_t having;
	/** Others of the same routes: without it, or quick in spite of it. */
	uint32_t lacking_seen;
	double lacking, brief;
	enum activity activity;
	/** Of the slow ones in it, also while another had the thread. */
	uint64_t count;
};

static const struct label_facts *
facts_of(const struct request_case *requests, uint32_t sample)
{
	return &requests->threads
			.labels[requests->profile->samples[sample].labels];
}

static double
weight_of(const struct request_case *requests, const struct label_facts *facts)
{
	const struct evidence *evidence = requests->diagnosis->evidence;
	return facts->is_quick ? evidence->quick_weight : evidence->slow_weight;
}

enum { UNSEEN, HAS_FUNCTION, COUNTED };

/** `marks` is by the string of a request. `routes` gets theirs. */
static void
count_having(const struct request_case *requests, uint32_t function,
	     uint8_t *marks, struct table *routes,
	     struct comparison *comparison)
{
	uint64_t counts[ACTIVITY_WAITS + 1] = {0};
	for (uint32_t i = 0; i < requests->profile->sample_count; i++) {
		const struct profile_sample *sample =
			&requests->profile->samples[i];
		const struct label_facts *facts = facts_of(requests, i);
		if (attribution_function(&requests->attribution,
					 sample->stack) != function)
			continue;
		bool is_new = marks[facts->request] == UNSEEN;
		marks[facts->request] = HAS_FUNCTION;
		if (facts->is_quick) {
			comparison->brief +=
				is_new * weight_of(requests, facts);
			continue;
		}
		comparison->having += is_new;
		comparison->count += sample->count;
		if (table_intern(routes, &facts->route) == 0)
			diagnosis_fail(requests->diagnosis);
		enum activity activity =
			sample->state == STATE_PARKED    ? ACTIVITY_WAITS
			: sample->state == STATE_BLOCKED ? ACTIVITY_BLOCKS
							 : ACTIVITY_RUNS;
		counts[activity] += sample->count;
		if (counts[activity] >= counts[comparison->activity])
			comparison->activity = activity;
	}
}

/** A route that always waits is no outlier, but one that computes long is. */
static struct comparison
compare_requests(const struct request_case *requests, uint32_t function)
{
	struct comparison comparison = {0};
	struct table routes = TABLE_OF(uint64_t, uint64_t);
	uint8_t *marks = memory_new(requests->profile->strings.count + 1, 1);
	if (marks == NULL) {
		diagnosis_fail(requests->diagnosis);
		return comparison;
	}
	count_having(requests, function, marks, &routes, &comparison);
	for (uint32_t i = 0; i < requests->profile->sample_count; i++) {
		const struct label_facts *facts = facts_of(requests, i);
		if (marks[facts->request] != UNSEEN ||
		    (comparison.activity == ACTIVITY_WAITS &&
		     table_find(&routes, &facts->route) == 0))
			continue;
		marks[facts->request] = COUNTED;
		comparison.lacking_seen++;
		comparison.lacking += weight_of(requests, facts);
	}
	table_clear(&routes);
	memory_free(marks);
	return comparison;
}

/**
 * A request that never waits is seen only if a sample happens to hit it, so a
 * few of those stand for many.
 */
static bool
is_outlier(const struct comparison *comparison, double having)
{
	return (comparison->lacking_seen >= OTHERS_MIN &&
		comparison->lacking >= having / 10) ||
	       comparison->brief >= 2 * having;
}

static void
report_slow(struct diagnosis *diagnosis, struct finding *finding, double having,
	    double mean_ms)
{
	static const char *const verbs[] = {"computed", "were blocked",
					    "waited"};
	finding->kind = FINDING_SLOW;
	buffer_printf(
		&finding->summary,
		"Unlike the others, %.0f slow request%s %s for %.0f ms on "
		"average in ",
		having, having < 1.5 ? "" : "s",
		having < 1.5 && finding->activity == ACTIVITY_BLOCKS
			? "was blocked"
			: verbs[finding->activity],
		mean_ms);
	hotspot_describe(&finding->hotspot, &finding->summary);
	buffer_printf(&finding->summary,
		      ". That is %.0f%% of the time of slow requests.",
		      finding->share);
	buffer_puts(&finding->advice,
		    "Do that work outside the request, or put a limit on it.");
	diagnosis_add(diagnosis, finding);
}

/** `mean_ms` is 0 where it is not known. */
static void
report_waiting(struct diagnosis *diagnosis, struct finding *finding,
	       double mean_ms)
{
	finding->kind = FINDING_WAITING;
	finding->activity = ACTIVITY_WAITS;
	buffer_printf(&finding->summary,
		      "%.0f%% of the time of requests is spent waiting in ",
		      finding->share);
	hotspot_describe(&finding->hotspot, &finding->summary);
	if (mean_ms > 0)
		buffer_printf(&finding->summary, ", %.0f ms each on average",
			      mean_ms);
	buffer_putc(&finding->summary, '.');
	buffer_puts(&finding->advice,
		    "Make what it waits for quicker, keep its answers, or ask "
		    "for several at once. For a long poll, this is as it "
		    "should be.");
	diagnosis_add(diagnosis, finding);
}

static bool
is_notable(const struct request_case *requests, double count)
{
	return count >= SAMPLES_MIN &&
	       percent(count, requests->threads.capacity) >= TOTAL_TIME_MIN;
}

static bool
is_prolonged_by_load(const struct diagnosis *diagnosis)
{
	if (diagnosis->busy >= SATURATED_BUSY_MIN)
		evidence_lacks(
			diagnosis->evidence, FINDING_WAITING,
			"the thread is so busy that every wait is prolonged");
	return diagnosis->busy >= SATURATED_BUSY_MIN;
}

static void
judge_hotspot(struct request_case *requests, struct hotspot hotspot)
{
	struct comparison comparison =
		compare_requests(requests, hotspot.function);
	double scale = requests->diagnosis->evidence->slow_weight,
	       count = (double)hotspot.weight * scale,
	       having = MAX(comparison.having, 1) * scale,
	       ms_each = (double)requests->profile->report.interval_ns /
			 NS_PER_MS / having,
	       mean_ms = count * ms_each,
	       felt_ms = (double)comparison.count * scale * ms_each;
	struct finding finding = {.precedence = PRECEDENCE_REQUESTS,
				  .activity = comparison.activity,
				  .hotspot = hotspot,
				  .share = percent(count, requests->total),
				  .part = PART_REQUESTS};
	finding.severity = finding.share / 100;
	if (!is_notable(requests, count) ||
	    (comparison.activity == ACTIVITY_WAITS &&
	     is_prolonged_by_load(requests->diagnosis)))
		return;
	if (mean_ms >= SLOW_MS_MIN && is_outlier(&comparison, having)) {
		finding.share = percent(count, requests->slow_total);
		report_slow(requests->diagnosis, &finding, having, felt_ms);
	} else if (comparison.activity == ACTIVITY_WAITS &&
		   mean_ms >= SLOW_REQUEST_MS &&
		   comparison.brief < 2 * having &&
		   finding.share >= WAITING_SHARE_MIN) {
		report_waiting(requests->diagnosis, &finding, felt_ms);
	}
}

/** A wait while another request has the thread says nothing of the waiter. */
static void
check_tagged(struct request_case *requests)
{
	const struct profile *profile = requests->profile;
	struct attribution *attribution = &requests->attribution;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct label_facts *facts = facts_of(requests, i);
		if (attribution->blames[sample->stack].is_held_up)
			continue;
		double count =
			(double)sample->count * weight_of(requests, facts);
		requests->total += count;
		requests->slow_total += facts->is_quick ? 0 : count;
		attribution_add(attribution, sample->stack,
				facts->is_quick ? 0 : sample->count);
	}
	for (struct hotspot hotspot;
	     hotspot = attribution_take(attribution),
	     percent((double)hotspot.weight, (double)attribution->total) >=
		     HOTSPOT_SHARE_MIN;)
		judge_hotspot(requests, hotspot);
}

/** A profile on the request clock has the waits, but not their lengths. */
static void
check_untagged(struct request_case *requests)
{
	const struct profile *profile = requests->profile;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		if (sample->state == STATE_PARKED)
			attribution_add(&requests->attribution, sample->stack,
					sample->count);
	}
	struct finding finding = {
		.precedence = PRECEDENCE_REQUESTS,
		.hotspot = attribution_take(&requests->attribution)};
	double count = (double)finding.hotspot.weight;
	finding.share = percent(count, (double)profile_total(profile));
	finding.severity = finding.share / 100;
	if (finding.share >= UNTAGGED_SHARE_MIN &&
	    is_notable(requests, count) &&
	    !is_prolonged_by_load(requests->diagnosis))
		report_waiting(requests->diagnosis, &finding, 0);
}

void
check_requests(struct diagnosis *diagnosis)
{
	struct evidence *evidence = diagnosis->evidence;
	bool is_tagged = profile_is_filled(&evidence->parts[PART_REQUESTS]);
	struct request_case requests = {
		diagnosis, .profile = &evidence->parts[is_tagged ? PART_REQUESTS
								 : PART_TIME]};
	if (!is_tagged)
		evidence_lacks(evidence, FINDING_SLOW,
			       "a profile does not tell requests apart; that "
			       "takes a running server");
	if (!profile_clocks[requests.profile->report.clock].is_per_request) {
		evidence_lacks(evidence, FINDING_WAITING,
			       "the profile is not on the request clock");
		return;
	}
	for (int kind = FINDING_WAITING;
	     requests.profile->sample_count == 0 && kind <= FINDING_SLOW;
	     kind++)
		evidence_lacks(evidence, kind, LACK_OF_REQUESTS);
	if (!threads_create(&requests.threads, requests.profile) ||
	    !attribution_create(&requests.attribution, requests.profile))
		diagnosis_fail(diagnosis);
	else if (is_tagged)
		check_tagged(&requests);
	else
		check_untagged(&requests);
	attribution_destroy(&requests.attribution);
	threads_destroy(&requests.threads);
}
