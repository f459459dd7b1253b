/* What a fork does to ljprof. Runs on the thread that forks. */
#include <pthread.h>

#include "base/os/descriptors.h"
#include "base/os/io_thread.h"
#include "base/os/thread.h"
#include "base/os/worker.h"
#include "delivery/group/running.h"
#include "delivery/group/totals.h"
#include "delivery/server/server.h"
#include "reading/signal/chain.h"
#include "reading/signal/peek.h"
#include "session/sampler/vm_call.h"
#include "session/session.h"
#include "session/store/label_strings.h"
#include "sources/diagnosis/watch.h"
#include "sources/jit/recorder.h"
#include "sources/jitdump/jitdump.h"
#include "sources/metrics.h"

static void
before_fork(void)
{
	/* Last, so that no label call waits while the fork does. */
	fork_prepare();
	label_strings_lock();
}

static void
in_parent(void)
{
	label_strings_unlock();
	fork_release();
}

/**
 * Our threads are gone, and what they may have been changing is abandoned. Each
 * step may use the parts before it.
 */
static void
in_child(void)
{
	fork_reset();
	label_strings_unlock();
	threads_after_fork();
	io_threads_after_fork();
	descriptors_after_fork();
	worker_after_fork();
	signal_chain_after_fork();
	peek_release_copies(PEEK_BY_COPY);
	sigprof_after_fork();
	vm_call_after_fork();
	jitdump_after_fork();
	jit_recorder_after_fork();
	session_after_fork();
	watch_after_fork();
	metrics_after_fork();
	totals_after_fork();
	group_running_after_fork();
	server_after_fork();
}

__attribute__((constructor)) static void
watch_forks(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
}
