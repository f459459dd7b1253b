/* Why a thread is busy: `cpu`, `gc` and `jit`. Any thread. */
#include <inttypes.h>
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "analysis/profile/jit_report.h"
#include "analysis/profile/roles.h"
#include "base/clock.h"
#include "base/util.h"

/* In percent. The first two are of the thread's time, the rest of CPU time. */
enum {
	/** Below this, a thread has time to spare, whatever it wastes. */
	WASTE_BUSY_MIN = 50,
	CPU_BUSY_MIN = 65,
	CPU_SHARE_MIN = 20,
	GC_SHARE_MIN = 20,
	JIT_SHARE_MIN = 25,
	/** Around a stitch, some time is always interpreted. */
	STITCHED_SHARE_MIN = 40,
	COMPILER_OFF_SHARE_MIN = 50,
};

/** With fewer, the collector's own samples tell better who allocates. */
enum { ALLOCATION_SAMPLES_MIN = 20 };

/* Sets of states. */
enum {
	RUNNING = (1 << (VM_STATE_COUNT + 1)) - 1,
	INTERPRETING = 1 << VM_INTERP | 1 << VM_LFUNC | 1 << VM_EXIT,
	COMPILING = 1 << VM_RECORD | 1 << VM_OPT | 1 << VM_ASM,
};

static bool
has_file(const struct profile *profile, uint32_t stack, const char *file)
{
	for (; stack != 0; stack = profile_stack(profile, stack)->caller) {
		const struct profile_function *function = profile_function(
			profile, profile_stack_function(profile, stack));
		if (strcmp(profile_string(profile, function->file), file) == 0)
			return true;
	}
	return false;
}

/** With a `file`, only the stacks that go through it. */
static struct attribution *
weigh(const struct thread_case *thread, unsigned states, const char *file)
{
	const struct profile *profile = thread->profile;
	attribution_clear(thread->attribution);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		if ((states >> sample->state & 1) &&
		    is_of_thread(thread, sample) &&
		    (file == NULL || has_file(profile, sample->stack, file)))
			attribution_add(thread->attribution, sample->stack,
					sample->count);
	}
	return thread->attribution;
}

static double
cpu_share(const struct thread_case *thread, uint64_t count)
{
	return percent((double)count, (double)thread->load->running);
}

static void
conclude(const struct thread_case *thread, struct finding *finding,
	 struct hotspot hotspot, double share)
{
	finding->hotspot = hotspot;
	finding->share = share;
	finding->severity = 1 + share / 100 * thread->busy / 100;
	buffer_printf(&finding->summary, " The thread is %.0f%% busy.",
		      thread->busy);
	diagnosis_add(thread->diagnosis, finding);
}

/** The heap's samples are of the first VM, so not for a thread with a name. */
static struct hotspot
find_allocator(const struct thread_case *thread, double *share,
	       double *bytes_per_second)
{
	const struct profile *heap =
		&thread->diagnosis->evidence->parts[PART_HEAP];
	struct hotspot hotspot = {0};
	struct attribution attribution;
	if (!profile_is_filled(heap) || thread->load->key.thread != 0)
		return hotspot;
	if (!attribution_create(&attribution, heap))
		diagnosis_fail(thread->diagnosis);
	for (uint32_t i = 0;
	     thread->diagnosis->findings != NULL && i < heap->sample_count; i++)
		attribution_add(&attribution, heap->samples[i].stack,
				heap->memory[i].allocated_bytes);
	if (attribution.total / heap->report.interval_ns >=
	    ALLOCATION_SAMPLES_MIN)
		hotspot = attribution_take(&attribution);
	*share = percent((double)hotspot.weight, (double)attribution.total);
	*bytes_per_second = (double)attribution.total * NS_PER_SECOND /
			    (double)MAX(heap->report.duration_ns, 1);
	attribution_destroy(&attribution);
	return hotspot;
}

static void
check_gc(const struct thread_case *thread)
{
	double share = cpu_share(thread, thread->load->states[VM_GC]);
	if (share < GC_SHARE_MIN)
		return;
	double part = 0, rate = 0;
	struct hotspot hotspot = find_allocator(thread, &part, &rate);
	struct finding finding =
		thread_finding(thread, FINDING_GC, PRECEDENCE_GC);
	buffer_printf(&finding.summary,
		      "%.0f%% of CPU time goes to the garbage collector",
		      share);
	if (hotspot.profile != NULL) {
		finding.part = PART_HEAP;
		finding.measure = MEASURE_ALLOCATED;
		buffer_printf(
			&finding.summary,
			". Lua allocates %.0f MB a second, %.0f%% of it in ",
			rate / 1e6, part);
	} else {
		hotspot = attribution_take(weigh(thread, 1 << VM_GC, NULL));
		if (hotspot.profile != NULL)
			buffer_puts(&finding.summary,
				    ", most often set off by ");
	}
	if (hotspot.profile != NULL)
		hotspot_describe(&hotspot, &finding.summary);
	buffer_putc(&finding.summary, '.');
	buffer_puts(&finding.advice,
		    "Allocate less there: reuse tables, join strings once with "
		    "table.concat, and keep results that do not change.");
	conclude(thread, &finding, hotspot, share);
}

/** A site in a library is charged to the line that calls into it. */
static struct hotspot
blame_site(const struct thread_case *thread, const struct jit_site *site)
{
	const struct profile *profile = thread->profile;
	struct attribution *attribution = weigh(thread, RUNNING, site->file);
	bool is_own = role_of_lua_file(site->file) == ROLE_APPLICATION;
	for (uint32_t id = 1; is_own && id <= profile->stacks.count; id++) {
		uint32_t function = attribution_function(attribution, id);
		const struct profile_function *row =
			function != 0 ? profile_function(profile, function)
				      : NULL;
		int length =
			row != NULL ? bare_name_length(profile, function) : 0;
		if (row == NULL || row->first_line > site->line ||
		    strncmp(function_name(profile, function), site->function,
			    length) != 0 ||
		    site->function[strnlen(site->function, length)] != '\0')
			attribution->weights[id] = 0;
	}
	struct hotspot hotspot = attribution_take(attribution);
	if (hotspot.profile == NULL)
		return attribution_take(weigh(thread, RUNNING, site->file));
	if (is_own) {
		hotspot.callee = 0;
		hotspot.line = strcmp(site->at_file, site->file) == 0
				       ? site->at_line
				       : site->line;
	}
	return hotspot;
}

static void
check_site(const struct thread_case *thread, const struct jit_site *site,
	   double share)
{
	bool is_stitched = site->state == JIT_STITCHED;
	/* The report also counts the call that a trace stops for. */
	if (is_stitched)
		share = MIN(share, cpu_share(thread, weigh(thread, INTERPRETING,
							   site->file)
							     ->total));
	struct hotspot hotspot = blame_site(thread, site);
	if (hotspot.profile == NULL ||
	    (is_stitched && share < STITCHED_SHARE_MIN))
		return;
	struct finding finding = thread_finding(
		thread, FINDING_JIT,
		is_stitched ? PRECEDENCE_STITCHED : PRECEDENCE_UNCOMPILED);
	buffer_printf(&finding.summary, "%.0f%% of CPU time %s ", share,
		      strstr(site->reason, "flushed") != NULL
			      ? "goes to code that is compiled again and "
				"again, most of all in"
			      : "is interpreted in");
	hotspot_describe(&hotspot, &finding.summary);
	buffer_printf(&finding.summary, ". The compiler's reason: %s.",
		      site->reason);
	if (role_of_lua_file(site->file) != ROLE_APPLICATION)
		buffer_printf(&finding.advice,
			      "Call the library less often, or mend %s in %s. ",
			      site->function, site->file);
	buffer_puts(&finding.advice, site->advice);
	conclude(thread, &finding, hotspot, share);
}

/** For what no site explains. `what` goes on with the function. */
static void
check_states(const struct thread_case *thread, unsigned states,
	     double share_min, const char *what, const char *advice)
{
	struct attribution *attribution = weigh(thread, states, NULL);
	double share = cpu_share(thread, attribution->total);
	struct hotspot hotspot = attribution_take(attribution);
	if (share < share_min || hotspot.profile == NULL)
		return;
	struct finding finding =
		thread_finding(thread, FINDING_JIT, PRECEDENCE_STITCHED);
	buffer_printf(&finding.summary,
		      "%.0f%% of CPU time %s, most of all in ", share, what);
	hotspot_describe(&hotspot, &finding.summary);
	buffer_putc(&finding.summary, '.');
	buffer_puts(&finding.advice, advice);
	conclude(thread, &finding, hotspot, share);
}

static void
check_jit(const struct thread_case *thread)
{
	const struct jit_report *jit = thread->profile->jit;
	if (jit != NULL && !jit->enabled) {
		check_states(
			thread, INTERPRETING, COMPILER_OFF_SHARE_MIN,
			"is interpreted because the compiler is off",
			"Call jit.on(), unless it is off to avoid a fault.");
		return;
	}
	int count = 0;
	for (; jit != NULL && count < jit->site_count; count++) {
		const struct jit_site *site = &jit->sites[count];
		double share = percent(site->seconds, jit->cpu_seconds);
		if (share < JIT_SHARE_MIN)
			break;
		check_site(thread, site, share);
	}
	if (count == 0)
		check_states(thread, COMPILING, JIT_SHARE_MIN,
			     "goes to the compiler itself",
			     "Code is compiled again and again. 'ljprof jit' "
			     "tells whether traces are flushed, and why.");
}

static void
report_cpu(const struct thread_case *thread, struct hotspot hotspot)
{
	double share = cpu_share(thread, hotspot.weight);
	const struct profile *profile = thread->profile;
	bool is_lua = profile_function(profile, hotspot.function)->kind ==
		      FUNCTION_LUA;
	bool is_other = !is_lua && thread->load->key.thread != 0;
	struct finding finding =
		thread_finding(thread, is_other ? FINDING_THREAD : FINDING_CPU,
			       PRECEDENCE_CPU);
	buffer_printf(&finding.summary, "%s%.0f%% of CPU time is in ",
		      share < CPU_SHARE_MIN ? "No function stands out: at most "
					    : "",
		      share);
	hotspot_describe(&hotspot, &finding.summary);
	buffer_putc(&finding.summary, '.');
	buffer_puts(
		&finding.advice,
		share < CPU_SHARE_MIN
			? "The cost is spread wide, so share the load among "
			  "more processes."
		: is_lua ? "Call it less often, keep its result, or make "
			   "that line do less."
			 : "That is native code with no Lua caller; the "
			   "evidence shows what calls it.");
	conclude(thread, &finding, hotspot, share);
}

/** A busy thread always gets a finding, if `is_explained` is not one yet. */
static void
check_cpu(const struct thread_case *thread, bool is_explained)
{
	struct attribution *attribution = weigh(thread, RUNNING, NULL);
	for (struct hotspot hotspot;
	     (hotspot = attribution_take(attribution)).profile != NULL &&
	     (!is_explained ||
	      cpu_share(thread, hotspot.weight) >= CPU_SHARE_MIN);
	     is_explained = true)
		report_cpu(thread, hotspot);
}

void
check_running(const struct thread_case *thread)
{
	struct diagnosis *diagnosis = thread->diagnosis;
	uint64_t count =
		MIN(thread->load->running, thread->profile->report.samples);
	bool is_brief = thread->threads->capacity < SAMPLES_MIN;
	if (thread->busy < WASTE_BUSY_MIN && !is_brief)
		return;
	for (int kind = 0; count < SAMPLES_MIN && kind <= FINDING_JIT; kind++)
		evidence_lacks(diagnosis->evidence, kind,
			       "too few samples: %" PRIu64
			       " of the %d that it takes",
			       count, SAMPLES_MIN);
	if (count < SAMPLES_MIN)
		return;
	size_t earlier_count = json_array_size(diagnosis->findings);
	check_jit(thread);
	check_gc(thread);
	if (thread->busy >= CPU_BUSY_MIN)
		check_cpu(thread,
			  json_array_size(diagnosis->findings) > earlier_count);
}
