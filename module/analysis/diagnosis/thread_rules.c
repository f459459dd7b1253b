/* Goes through the threads, sampled or not. Any thread. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"

/** Percent of a core, which is all that a thread may get of a shared one. */
enum { OTHER_THREAD_BUSY_MIN = 50 };

static int
worker_of(const struct profile *profile, const struct lane *lane)
{
	return (int)strtol(profile_string(profile, lane->key.worker), NULL, 10);
}

struct finding
thread_finding(const struct thread_case *thread, enum finding_kind kind,
	       enum precedence precedence)
{
	const struct lane *lane = thread->lane;
	return (struct finding){
		kind, precedence, .worker = worker_of(thread->profile, lane),
		.thread = lane->key.thread != 0
				  ? profile_string(thread->profile,
						   lane->key.thread)
				  : NULL,
		.is_background = 2 * lane->in_requests < lane->running};
}

/** From outside, the master of the workers is sampled too. */
static bool
is_worker(const struct thread_case *thread)
{
	const struct report *report = &thread->profile->report;
	return thread->lane->key.worker == 0
		       ? thread->lanes->all.count == 1
		       : report->engine != ENGINE_PTRACE ||
				 worker_of(thread->profile, thread->lane) !=
					 report->pid;
}

static void
note_load(const struct thread_case *thread)
{
	struct inquiry *inquiry = thread->inquiry;
	int worker = worker_of(thread->profile, thread->lane);
	inquiry->busy = fmax(inquiry->busy, thread->busy);
	inquiry->loads = json_with_item(
		inquiry->loads,
		json_pack("{s:i, s:f, s:b}", "worker",
			  worker != 0 ? worker : thread->profile->report.pid,
			  "busy", thread->busy, "is_worker",
			  is_worker(thread)));
}

/** A label has the name of a thread, or the pid of a worker's first. */
static bool
has_lane(const struct profile *profile, const struct lanes *lanes,
	 const struct thread_cpu *thread)
{
	for (uint32_t id = 1; id <= lanes->all.count; id++) {
		const struct lane *lane = table_row(&lanes->all, id);
		if (worker_of(profile, lane) == thread->tid ||
		    strcmp(profile_string(profile, lane->key.thread),
			   thread->name) == 0)
			return true;
	}
	return false;
}

/** The main thread or else any, if it has used what the report says of ours. */
static int
sampled_tid(const struct report *report)
{
	int tid = 0;
	for (int i = 0; i < report->threads.count; i++) {
		const struct thread_cpu *thread = &report->threads.all[i];
		if (llabs(thread->cpu_ns - report->cpu_ns) <=
			    report->duration_ns / 20 &&
		    (tid == 0 || thread->tid == report->pid))
			tid = thread->tid;
	}
	return tid;
}

static void
report_other_thread(struct inquiry *inquiry, const struct report *report,
		    const struct thread_cpu *thread, double busy)
{
	struct finding finding = {FINDING_THREAD, PRECEDENCE_CPU, .share = busy,
				  .gravity = 1 + busy / 100,
				  .thread = thread->name};
	buffer_printf(&finding.summary,
		      "The thread '%s' uses %.0f%% of a core. It is not among "
		      "the sampled ones, so its functions are not known.",
		      thread->name, busy);
	buffer_printf(&finding.advice,
		      "Give it less work. 'ljprof diagnose --threads --pid %d' "
		      "names its function.",
		      report->pid);
	inquiry_add(inquiry, &finding);
}

static void
check_other_threads(struct inquiry *inquiry, const struct profile *profile,
		    const struct lanes *lanes)
{
	const struct report *report = &profile->report;
	if (report->threads.count == 0 && report->origin == ORIGIN_FILE)
		evidence_lacks(inquiry->evidence, FINDING_THREAD,
			       "the file does not have the CPU time of other "
			       "threads");
	double duration_ns = (double)report->duration_ns;
	if (percent((double)report->other_threads_cpu_ns, duration_ns) <
	    OTHER_THREAD_BUSY_MIN)
		return;
	for (int i = 0; i < report->threads.count; i++) {
		const struct thread_cpu *thread = &report->threads.all[i];
		double busy = percent((double)thread->cpu_ns, duration_ns);
		if (busy >= OTHER_THREAD_BUSY_MIN &&
		    thread->tid != sampled_tid(report) &&
		    !has_lane(profile, lanes, thread) &&
		    !text_starts_with(thread->name, "ljprof-"))
			report_other_thread(inquiry, report, thread, busy);
	}
}

/** Says what a profile of this sort cannot show. False if that is all. */
static bool
note_limits(struct evidence *evidence, const struct profile *profile)
{
	const struct report *report = &profile->report;
	const char *lack =
		!profile_is_filled(profile)     ? "the profile is not of time"
		: report->mode == MODE_COUNTERS ? "the profile has no stacks"
						: NULL;
	for (int kind = 0; lack != NULL && kind <= FINDING_BLOCKED; kind++)
		evidence_lacks(evidence, kind, "%s", lack);
	if (lack != NULL)
		evidence_lacks(evidence, FINDING_THREAD, "%s", lack);
	if (!profile_clocks[report->clock].counts_waits)
		evidence_lacks(evidence, FINDING_BLOCKED,
			       "the profile has only CPU time; that takes the "
			       "wall clock");
	if (profile->jit == NULL)
		evidence_lacks(
			evidence, FINDING_JIT,
			"the profile has no report of the compiler; that "
			"takes ljprof.jit.start() or 'ljprof run --jit'");
	return lack == NULL;
}

void
check_threads(struct inquiry *inquiry)
{
	const struct profile *profile = &inquiry->evidence->parts[PART_TIME];
	if (!note_limits(inquiry->evidence, profile))
		return;
	struct lanes lanes;
	struct tally tally;
	bool has_room = lanes_create(&lanes, profile);
	has_room &= tally_create(&tally, profile);
	for (uint32_t id = 1; has_room && id <= lanes.all.count; id++) {
		const struct lane *lane = table_row(&lanes.all, id);
		struct thread_case thread = {
			inquiry,
			profile,
			&lanes,
			lane,
			&tally,
			percent((double)lane->running, lanes.capacity)};
		note_load(&thread);
		check_running(&thread);
		check_blocked(&thread);
	}
	if (has_room)
		check_other_threads(inquiry, profile, &lanes);
	else
		inquiry_fail(inquiry);
	tally_destroy(&tally);
	lanes_destroy(&lanes);
}
