/* Goes through the threads, sampled or not. Any thread. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "base/json_text.h"
#include "base/text.h"

/** Percent of a core, which is all that a thread may get of a shared one. */
enum { OTHER_THREAD_BUSY_MIN = 50 };

static int
worker_of(const struct profile *profile, const struct thread_load *load)
{
	return (int)strtol(profile_string(profile, load->key.worker), NULL, 10);
}

struct finding
thread_finding(const struct thread_case *thread, enum finding_kind kind,
	       enum precedence precedence)
{
	const struct thread_load *load = thread->load;
	return (struct finding){
		kind, precedence, .worker = worker_of(thread->profile, load),
		.thread = load->key.thread != 0
				  ? profile_string(thread->profile,
						   load->key.thread)
				  : NULL,
		.is_background = 2 * load->in_requests < load->running};
}

/** From outside, the master of the workers is sampled too. */
static bool
is_worker(const struct thread_case *thread)
{
	const struct report *report = &thread->profile->report;
	return thread->load->key.worker == 0
		       ? thread->threads->all.count == 1
		       : report->engine != ENGINE_PTRACE ||
				 worker_of(thread->profile, thread->load) !=
					 report->pid;
}

static void
note_load(const struct thread_case *thread)
{
	struct diagnosis *diagnosis = thread->diagnosis;
	int worker = worker_of(thread->profile, thread->load);
	diagnosis->busy = fmax(diagnosis->busy, thread->busy);
	diagnosis->loads = json_with_item(
		diagnosis->loads,
		json_pack("{s:i, s:f, s:b}", "worker",
			  worker != 0 ? worker : thread->profile->report.pid,
			  "busy", thread->busy, "is_worker",
			  is_worker(thread)));
}

/** A label has the name of a thread, or the pid of a worker's first. */
static bool
is_sampled(const struct profile *profile, const struct threads *threads,
	   const struct thread_cpu *thread)
{
	for (uint32_t id = 1; id <= threads->all.count; id++) {
		const struct thread_load *load = table_row(&threads->all, id);
		if (worker_of(profile, load) == thread->tid ||
		    strcmp(profile_string(profile, load->key.thread),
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
report_other_thread(struct diagnosis *diagnosis, const struct report *report,
		    const struct thread_cpu *thread, double busy)
{
	struct finding finding = {FINDING_THREAD, PRECEDENCE_CPU, .share = busy,
				  .severity = 1 + busy / 100,
				  .thread = thread->name};
	buffer_printf(&finding.summary,
		      "The thread '%s' uses %.0f%% of a core. It is not among "
		      "the sampled ones, so its functions are not known.",
		      thread->name, busy);
	buffer_printf(&finding.advice,
		      "Give it less work. 'ljprof diagnose --threads --pid %d' "
		      "names its function.",
		      report->pid);
	diagnosis_add(diagnosis, &finding);
}

static void
check_other_threads(struct diagnosis *diagnosis, const struct profile *profile,
		    const struct threads *threads)
{
	const struct report *report = &profile->report;
	if (report->threads.count == 0 && report->origin == ORIGIN_FILE)
		evidence_lacks(diagnosis->evidence, FINDING_THREAD,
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
		    !is_sampled(profile, threads, thread) &&
		    !text_starts_with(thread->name, "ljprof-"))
			report_other_thread(diagnosis, report, thread, busy);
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
check_threads(struct diagnosis *diagnosis)
{
	const struct profile *profile = &diagnosis->evidence->parts[PART_TIME];
	if (!note_limits(diagnosis->evidence, profile))
		return;
	struct threads threads;
	struct attribution attribution;
	bool has_room = threads_create(&threads, profile);
	has_room &= attribution_create(&attribution, profile);
	for (uint32_t id = 1; has_room && id <= threads.all.count; id++) {
		const struct thread_load *load = table_row(&threads.all, id);
		struct thread_case thread = {
			diagnosis,
			profile,
			&threads,
			load,
			&attribution,
			percent((double)load->running, threads.capacity)};
		note_load(&thread);
		check_running(&thread);
		check_blocked(&thread);
	}
	if (has_room)
		check_other_threads(diagnosis, profile, &threads);
	else
		diagnosis_fail(diagnosis);
	attribution_destroy(&attribution);
	threads_destroy(&threads);
}
