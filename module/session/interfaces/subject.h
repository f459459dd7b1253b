/*
 * The process that profiles are about, and all that the session asks of it.
 * That is this process, until the command puts another in its place, once and
 * before anything is sampled. Nothing else knows which it is. Any thread.
 *
 * Its memory, and so its list of code, is read through reading/signal/peek.h.
 */
#pragma once

#include <sys/stat.h>
#include <time.h>

#include "analysis/diagnosis/evidence.h"
#include "analysis/profile/memory_figures.h"
#include "base/os/proc.h"
#include "reading/unwind/object.h"
#include "reading/vm/layout.h"
#include "session/interfaces/kinds.h"

struct elf_file;
struct sampler;
struct target;

enum ability {
	/** To be sampled for its CPU time and its waits. */
	ABILITY_SAMPLE_TIME,
	ABILITY_LIST_TASKS,
	/** To run code of ours on its VM's thread. */
	ABILITY_CALL_VM,
	/** To have a VM that calls us as one of its own. */
	ABILITY_ATTACH_VM,
};

/**
 * `memory` is for peek_from(). `worker` is the pid, where the subject has
 * several processes, or else 0.
 */
typedef int
vm_visitor(const struct vm *vm, const struct peek_process *memory, pid_t worker,
	   void *argument);

struct subject {
	pid_t (*pid)(void);
	/** Fails, and says why, if it lacks the ability. */
	int (*check)(enum ability ability, const struct target *target,
		     struct error *error);
	/** Why a diagnosis cannot look for that in it, or NULL. */
	const char *(*hides)(enum finding_kind kind);

	/** Takes the oldest where there are too many. May read files. */
	void (*list_threads)(struct thread_list *list);
	/** -1 once the thread has ended. */
	int64_t (*thread_cpu_ns)(pid_t thread);
	/** Of all sampled threads, given the clock of the target's. */
	int64_t (*sampled_cpu_ns)(clockid_t target_clock);
	int64_t (*cpu_ns)(void);

	/** Returns 0 or an errno value: ESTALE for another build. */
	int (*open_binary)(struct elf_file *file,
			   const struct object_identity *object);
	/** Where it has debug files besides those of our system, or NULL. */
	const char *debug_directory;
	/** As stat() and file_read(), for a path that it has chosen. */
	int (*stat_file)(const char *path, struct stat *status);
	int (*read_file)(const char *path, size_t size_max, struct buffer *text,
			 struct error *error);

	/** Sets the report's engine. ENGINE_COUNT asks for the best one. */
	int (*choose_engine)(const struct sampler *sampler,
			     enum profile_engine asked, struct report *report,
			     struct error *error);
	/** NULL if it has none for these records. */
	const struct source *(*source)(enum record_source kind,
				       enum profile_engine engine);
	/** The finest interval that costs it little. */
	int cheap_interval_ms;

	/** Stops at the first call that fails. */
	int (*visit_vms)(const struct target *target, vm_visitor *visit,
			 void *argument);
	/** A glance does not wait for the host, and may give older figures. */
	void (*measure_memory)(struct memory_figures *figures,
			       const struct target *target, bool is_glance);
	/** What it is doing now, as text or as a JSON document. */
	int (*write_stacks)(bool as_json, struct buffer *out,
			    struct error *error);
};

extern const struct subject *subject;
