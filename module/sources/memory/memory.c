/* Measures the memory, now and for the history. Any thread. */
#include "sources/memory/memory.h"

#include <unistd.h>

#include "reading/probe/probe.h"
#include "reading/vm/objects.h"
#include "session/interfaces/subject.h"
#include "session/session.h"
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

void
memory_measure_own(struct memory_figures *figures, const struct target *given,
		   bool is_glance)
{
	struct mapped_memory mapped =
		is_glance ? recent_mapped_memory() : mapped_memory();
	struct target target = *given;
	target.vm.mode = PEEK_BY_SYSCALL;
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		getpid(),
		MEMORY_LJPROF + 1,
		{[MEMORY_RSS] = resident_memory(0).all,
		 [MEMORY_LUA_HEAP] =
			 target.state != NULL ? vm_heap_size(&target.vm) : 0,
		 [MEMORY_MALLOC] = mapped.thread_heaps + malloc_counted_bytes(),
		 [MEMORY_MCODE] = mapped.machine_code,
		 [MEMORY_LJPROF] = own_memory()}};
	struct further_memory further = vms_further_memory();
	figures->bytes[MEMORY_LUA_HEAP] += further.lua_heap;
	figures->bytes[MEMORY_LJPROF] += further.own;
	host_figures_add(figures, &target, is_glance ? 0 : HOST_TIMEOUT_NS);
}

void
memory_measure(struct memory_figures *figures)
{
	struct target target = session_target();
	subject->measure_memory(figures, &target, false);
}

void
memory_glance(struct memory_figures *figures, struct target target)
{
	subject->measure_memory(figures, &target, true);
}
