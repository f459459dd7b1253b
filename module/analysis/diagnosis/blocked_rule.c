/* A call that blocks the event loop: `blocked`. Any thread. */
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "base/text.h"
#include "base/util.h"

/** Percent of the thread's time. */
enum { BLOCKED_SHARE_MIN = 10 };

/* What the frames of a stack say of its wait. */
enum {
	/** It is how an event loop waits for work. */
	WAIT_POLLS = 1,
	/** Other work is held up, or the call is never a wait for work. */
	WAIT_STALLS = 2,
	WAIT_IN_COROUTINE = 4,
	WAIT_IN_LUA = 8,
};

static unsigned
read_frame(const struct profile *profile, uint32_t function)
{
	static const char *const polls[] = {"poll", "select", "accept"};
	static const char *const stalls[] = {
		"os.execute",  "io.popen", "fsync", "fdatasync",
		"getaddrinfo", "connect",  "flock"};
	if (profile_function(profile, function)->kind == FUNCTION_LUA)
		return WAIT_IN_LUA;
	const char *name = function_name(profile, function);
	unsigned facts = text_starts_with(name, "ngx_") ? WAIT_STALLS
			 : text_starts_with(name, "coroutine.")
				 ? WAIT_IN_COROUTINE
				 : 0;
	for (size_t i = 0; i < lengthof(polls); i++)
		facts |= strstr(name, polls[i]) != NULL ? WAIT_POLLS : 0;
	for (size_t i = 0; i < lengthof(stalls); i++)
		facts |= text_ends_with(name, stalls[i]) ? WAIT_STALLS : 0;
	return facts;
}

static unsigned
read_stack(const struct profile *profile, uint32_t stack)
{
	unsigned facts = 0;
	for (; stack != 0; stack = profile_stack(profile, stack)->caller)
		facts |= read_frame(profile,
				    profile_stack_function(profile, stack));
	return facts;
}

static bool
is_blocked(const struct thread_case *thread,
	   const struct profile_sample *sample)
{
	return sample->state == STATE_BLOCKED && is_of_thread(thread, sample);
}

static bool
has_event_loop(const struct thread_case *thread)
{
	const struct profile *profile = thread->profile;
	bool has_loop = thread->load->states[STATE_IDLE] > 0;
	for (uint32_t i = 0; !has_loop && i < profile->sample_count; i++)
		has_loop = is_blocked(thread, &profile->samples[i]) &&
			   (read_stack(profile, profile->samples[i].stack) &
			    WAIT_POLLS);
	return has_loop;
}

enum wait_kind { WAIT_FOR_WORK, WAIT_HARMFUL, WAIT_DOUBTFUL };

/** A plain script that sleeps or reads may have nothing else to do. */
static enum wait_kind
judge_wait(const struct thread_case *thread,
	   const struct profile_sample *sample, bool has_loop)
{
	unsigned facts = read_stack(thread->profile, sample->stack);
	if (!(facts & WAIT_IN_LUA))
		return WAIT_FOR_WORK;
	if (thread->threads->labels[sample->labels].is_task ||
	    (facts & WAIT_STALLS))
		return WAIT_HARMFUL;
	if (facts & WAIT_POLLS)
		return WAIT_FOR_WORK;
	return has_loop || (facts & WAIT_IN_COROUTINE) ? WAIT_HARMFUL
						       : WAIT_DOUBTFUL;
}

static void
weigh_waits(const struct thread_case *thread, enum wait_kind kind,
	    bool has_loop)
{
	const struct profile *profile = thread->profile;
	attribution_clear(thread->attribution);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		if (is_blocked(thread, sample) &&
		    judge_wait(thread, sample, has_loop) == kind)
			attribution_add(thread->attribution, sample->stack,
					sample->count);
	}
}

static double
time_share(const struct thread_case *thread, uint64_t count)
{
	return percent((double)count, thread->threads->capacity);
}

static void
report_blocked(const struct thread_case *thread, struct hotspot hotspot)
{
	struct finding finding =
		thread_finding(thread, FINDING_BLOCKED, PRECEDENCE_BLOCKED);
	finding.activity = ACTIVITY_BLOCKS;
	finding.hotspot = hotspot;
	finding.share = time_share(thread, hotspot.weight);
	finding.severity = 1 + finding.share / 100;
	buffer_printf(&finding.summary,
		      "For %.0f%% of the time, the thread is blocked in ",
		      finding.share);
	hotspot_describe(&hotspot, &finding.summary);
	buffer_puts(&finding.summary, ". Nothing else runs meanwhile.");
	buffer_puts(&finding.advice,
		    "Use a call that yields, such as a cosocket or ngx.pipe on "
		    "nginx and fio, socket or popen on Tarantool, or move the "
		    "work to another thread.");
	diagnosis_add(thread->diagnosis, &finding);
}

static void
note_doubt(const struct thread_case *thread, struct hotspot hotspot)
{
	struct buffer place = {0};
	hotspot_describe(&hotspot, &place);
	evidence_lacks(thread->diagnosis->evidence, FINDING_BLOCKED,
		       "no event loop is seen, so it is taken for idle time "
		       "that the thread waits for %.0f%% of the time in %s",
		       time_share(thread, hotspot.weight), buffer_text(&place));
	buffer_destroy(&place);
}

void
check_blocked(const struct thread_case *thread)
{
	if (thread->threads->capacity < SAMPLES_MIN) {
		evidence_lacks(thread->diagnosis->evidence, FINDING_BLOCKED,
			       "too few samples");
		return;
	}
	if (time_share(thread, thread->load->states[STATE_BLOCKED]) <
	    BLOCKED_SHARE_MIN)
		return;
	bool has_loop = has_event_loop(thread);
	struct hotspot hotspot;
	weigh_waits(thread, WAIT_HARMFUL, has_loop);
	while (hotspot = attribution_take(thread->attribution),
	       time_share(thread, hotspot.weight) >= BLOCKED_SHARE_MIN)
		report_blocked(thread, hotspot);
	weigh_waits(thread, WAIT_DOUBTFUL, has_loop);
	hotspot = attribution_take(thread->attribution);
	if (time_share(thread, hotspot.weight) >= BLOCKED_SHARE_MIN)
		note_doubt(thread, hotspot);
}
