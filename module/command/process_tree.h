/*
 * The processes and threads that are watched from outside. The holder of the
 * lock may use them, and alone stops a thread.
 */
#pragma once

#include "base/os/lock.h"
#include "command/process.h"
#include "session/sampler/thread_status.h"

struct remote_thread {
	struct remote_thread *next;
	pid_t id;
	char name[THREAD_NAME_MAX];
	struct thread_status status;
	/** The VM that it has been seen to run, or 0. */
	uintptr_t global;
	/** Its clocks at the last look, which was at `seen_ns`; 0 for never. */
	struct thread_times times;
	int64_t seen_ns;
	/** Time that no sample has stood for yet. */
	int64_t running_ns, delay_ns, blocked_ns;
	/** When to look again whether it runs a VM. */
	int64_t examine_at_ns;
	/** Its last stop came at the end of a system call. */
	bool was_in_call;
	bool is_listed;
};

struct process_node {
	struct process_node *next;
	struct process process;
	struct remote_thread *threads;
	bool has_vm, is_listed;
	/** A new process may have yet to make its VM. */
	int64_t search_at_ns, search_gap_ns;
};

extern struct process_tree {
	struct lock lock;
	pid_t root;
	bool has_children, has_all_threads;
	struct process_node *processes;
	/** Those that are new have come since the last refresh. */
	bool is_followed;
	/** Why the first process could not be read lately, and how often. */
	struct error root_error;
	int root_failures;
	/** The CPU time of the sampled threads, and of all. It needs no lock.
	 */
	_Atomic int64_t sampled_cpu_ns, cpu_ns;
} process_tree;

/** Fails if we may not read the first process, or none has a VM. */
int
process_tree_open(struct error *error);

/** Follows the processes and threads that have come and gone. */
void
process_tree_refresh(void);

/** Fails if no process is left, or none that we can read. */
int
process_tree_check(struct error *error);

static inline bool
process_tree_samples(const struct process_node *node,
		     const struct remote_thread *thread)
{
	return process_tree.has_all_threads || thread->global != 0 ||
	       thread->id == node->process.memory.pid;
}
