/*
 * The one recording of trace events, and its tie to the VM. Any thread. Its
 * lock is the last: the VM's thread takes it for each event, so nobody holds it
 * long.
 *
 * The listener copies what it needs of each event, so a report needs nothing
 * from the VM's thread.
 */
#pragma once

#include "session/sampler/target.h"
#include "sources/jit/events.h"
#include "sources/jit/settings.h"

#define JIT_WARNING_WAITING                                                    \
	"no abort is recorded until the VM interprets Lua code: it is idle, "  \
	"blocked or in a compiled loop"

/** A copy of the recording, with how the VM stands. */
struct findings {
	bool is_running;
	/** Since the Unix epoch. The second is now, if it runs. */
	int64_t started_ns, ended_ns;
	struct vm vm;
	struct compiler_settings settings;
	uint32_t trace_count;
	struct recording recording;
};

/** Events come once the VM's thread has run Lua code. It waits a moment. */
int
jit_recorder_start(const struct target *target, struct error *error);

/** Keeps `last`, which it takes over, as the result. It may be NULL. */
int
jit_recorder_stop(struct findings *last, struct error *error);

/**
 * Records without a sign of it to the user, whose starts, stops and results
 * stay as they would be. It does not wait for the VM.
 */
int
jit_recorder_borrow(const struct target *target, struct error *error);

void
jit_recorder_return(void);

/** Ends the recording for its borrowers, because the VM is going. */
void
jit_recorder_recall(void);

bool
jit_recorder_is_running(void);

/** It runs, but the VM has yet to send it events. */
bool
jit_recorder_is_waiting(void);

/** Notes whether the compiler is on. Call it at times, if the VM may close. */
void
jit_recorder_look(void);

/** At the start, or in one of the last two looks. A closing VM turns it off. */
bool
jit_recorder_saw_on(void);

/** Whether it runs, or ran at any time after this one. */
bool
jit_recorder_ran_after(int64_t time_ns);

/* These two count over all recordings of the process, and take no lock. */

uint64_t
jit_recorder_aborts(void);

uint64_t
jit_recorder_flushes(enum flush_cause cause);

/** For memory_free(), or NULL; ESRCH before the first start. */
struct findings *
jit_recorder_copy(bool is_borrowed, struct error *error);

void
jit_recorder_after_fork(void);
