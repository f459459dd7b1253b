/* Keeps the list in order as threads are added. Any thread. */
#include "analysis/profile/thread_cpu.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"

void
thread_cpu_add(struct thread_cpu_list *list, struct thread_cpu thread)
{
	int at = 0;
	while (at < list->count && list->all[at].tid != thread.tid)
		at++;
	if (at < list->count)
		thread.cpu_ns += list->all[at].cpu_ns;
	else if (list->count < THREAD_CPU_COUNT_MAX)
		list->count++;
	else if (list->all[--at].cpu_ns >= thread.cpu_ns)
		return;
	for (; at > 0 && list->all[at - 1].cpu_ns < thread.cpu_ns; at--)
		list->all[at] = list->all[at - 1];
	list->all[at] = thread;
}

json_t *
thread_cpu_to_json(const struct thread_cpu_list *list)
{
	json_t *threads = json_array();
	for (int i = 0; i < list->count; i++) {
		const struct thread_cpu *thread = &list->all[i];
		json_t *json = json_with(json_object(), "name",
					 json_clean_text(thread->name));
		json = json_with(json, "tid", json_integer(thread->tid));
		json = json_with(json, "cpu_seconds",
				 json_ratio(thread->cpu_ns, NS_PER_SECOND));
		threads = json_with_item(threads, json);
	}
	return threads;
}

void
thread_cpu_from_json(const json_t *json, struct thread_cpu_list *list)
{
	/* A damaged file must not make sums overflow. */
	const double seconds_max = 1e8;
	for (size_t i = 0; i < json_array_size(json); i++) {
		struct thread_cpu thread = {0};
		const char *name;
		double seconds;
		if (json_unpack(json_array_get(json, i), "{s:s, s:i, s:F}",
				"name", &name, "tid", &thread.tid,
				"cpu_seconds", &seconds) != 0)
			continue;
		snprintf(thread.name, sizeof(thread.name), "%s", name);
		thread.cpu_ns = __builtin_llround(
			MAX(MIN(seconds, seconds_max), 0) * NS_PER_SECOND);
		thread_cpu_add(list, thread);
	}
}
