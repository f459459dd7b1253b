/* The SIGPROF handler, which samples the thread that it interrupts. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "reading/capture/pacer.h"
#include "reading/capture/recorder.h"
#include "reading/capture/walker.h"
#include "reading/signal/gate.h"

/** What the handler needs for one thread. It is never freed. */
struct cpu_capture {
	struct cpu_capture *next;
	bool is_listed;
	_Atomic pthread_t thread;
	/** Guards the rest. */
	struct gate gate;
	struct cpu_account account;
	struct pacer pacer;
	/** Between samples; the account may have a part of it. */
	int64_t interval_ns;
	struct walker *walker;
	struct recorder *recorder;
	/** Without it, a sample has only its facts. */
	bool wants_frames;
	int64_t rest_until_ns, postponed_ns;
};

/** Takes SIGPROF for good, unless another profiler has it. */
int
sigprof_claim(struct error *error);

bool
sigprof_is_ours(void);

/** Lets the handler find the capture, and opens its gate. */
void
sigprof_open(struct cpu_capture *capture);

/** Passes on the time that has no sample yet. Behind the closed gate. */
void
sigprof_settle(struct cpu_capture *capture);

void
sigprof_after_fork(void);
