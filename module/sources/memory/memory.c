/* Measures the memory, now and for the history. Any thread. */
#include "sources/memory/memory.h"

#include <unistd.h>

#include "base/os/subject.h"
#include "command/remote.h"
#include "reading/probe/malloc.h"
#include "reading/vm/objects.h"
#include "session/session.h"
#include "sources/memory/host_figures.h"
#include "sources/memory/kernel_figures.h"

#define HOST_TIMEOUT_NS (50 * NS_PER_MS)

static uint64_t
own_memory(void)
{
	uint64_t size = session.store.budget.used + MAX(work_memory.used, 0);
	for (int source = 0; source < SOURCE_COUNT; source++)
		size += session.sampler.recorders[source] != NULL
				? sizeof(struct recorder)
				: 0;
	return size;
}

static int
add_lua_heap(const struct process *process, pid_t worker, void *bytes)
{
	(void)worker;
	peek_from(&process->memory);
	*(uint64_t *)bytes += process->memory.pid == subject.pid
				      ? vm_heap_size(&process->vm)
				      : 0;
	peek_from(NULL);
	return 0;
}

/** From outside, the figure of malloc() would lack its largest blocks. */
static void
measure_remote(struct memory_figures *figures)
{
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		subject.pid,
		MEMORY_LUA_HEAP + 1,
		{[MEMORY_RSS] = resident_memory().all}};
	remote_visit_vms(add_lua_heap, &figures->bytes[MEMORY_LUA_HEAP]);
}

static void
measure(struct memory_figures *figures, struct target target,
	struct mapped_memory mapped, int64_t host_timeout_ns)
{
	if (subject.pid != 0) {
		measure_remote(figures);
		return;
	}
	target.vm.mode = PEEK_BY_SYSCALL;
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		getpid(),
		MEMORY_LJPROF + 1,
		{[MEMORY_RSS] = resident_memory().all,
		 [MEMORY_LUA_HEAP] =
			 target.state != NULL ? vm_heap_size(&target.vm) : 0,
		 [MEMORY_MALLOC] = mapped.thread_heaps + malloc_counted_bytes(),
		 [MEMORY_MCODE] = mapped.machine_code,
		 [MEMORY_LJPROF] = own_memory()}};
	struct further_memory further = vms_further_memory();
	figures->bytes[MEMORY_LUA_HEAP] += further.lua_heap;
	figures->bytes[MEMORY_LJPROF] += further.own;
	host_figures_add(figures, &target, host_timeout_ns);
}

void
memory_measure(struct memory_figures *figures)
{
	measure(figures, session_target(), mapped_memory(), HOST_TIMEOUT_NS);
}

void
memory_glance(struct memory_figures *figures, struct target target)
{
	measure(figures, target, recent_mapped_memory(), 0);
}
