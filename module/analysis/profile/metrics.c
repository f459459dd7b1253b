/* Metrics as Prometheus's text, and as JSON between members. Any thread. */
#include "analysis/profile/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"
#include "base/util.h"

/** The series of one name: a run of counters, told apart by one label. */
struct family {
	const char *name, *help;
	enum counter first;
	int count;
	const char *label, *(*label_value)(int index);
};

static const char *
state_label(int state)
{
	return state < VM_STATE_COUNT ? vm_state_name(state) : "UNKNOWN";
}

static const char *
cause_label(int cause)
{
	static const char *const names[COUNTER_FLUSH_CAUSES] = {
		"maxtrace", "maxmcode", "no_memory", "call"};
	return names[cause];
}

/* clang-format off */
static const struct family families[] = {
	{"cpu_seconds_total", "CPU time of the VMs' threads by state, while it is sampled.",
	 COUNTER_CPU, VM_STATE_COUNT + 1, "vmstate", state_label},
	{"thread_cpu_seconds_total", "CPU time of the VMs' threads, sampled or not.",
	 COUNTER_THREAD_CPU, .count = 1},
	{"blocked_seconds_total", "Time that the VMs' threads were blocked, while waits are sampled.",
	 COUNTER_BLOCKED, .count = 1},
	{"idle_seconds_total", "Time that the event loop had no work, while waits are sampled.",
	 COUNTER_IDLE, .count = 1},
	{"jit_aborts_total", "Traces that the compiler gave up, while it is recorded.",
	 COUNTER_ABORTS, .count = 1},
	{"jit_flushes_total", "Flushes of all compiled code, while the compiler is recorded.",
	 COUNTER_FLUSHES, COUNTER_FLUSH_CAUSES, "cause", cause_label},
	{"slow_requests_total", "Requests that passed slower_than, while slow requests are kept.",
	 COUNTER_SLOW_REQUESTS, .count = 1},
	{"samples_total", "Samples of any kind, with the dropped ones.",
	 COUNTER_SAMPLES, .count = 1},
	{"samples_dropped_total", "Samples whose stacks found no room.",
	 COUNTER_DROPPED, .count = 1},
	{"own_cpu_seconds_total", "CPU time of the profiler's own threads.",
	 COUNTER_OWN_CPU, .count = 1},
};
/* clang-format on */

static const char *const feed_names[FEED_COUNT] = {"cpu", "waits", "requests",
						   "jit"};

json_t *
metrics_to_json(const struct metrics *metrics)
{
	json_t *counters = json_array(), *running = json_object();
	for (int i = 0; i < COUNTER_COUNT; i++)
		counters = json_with_item(counters,
					  json_count(metrics->counters[i]));
	for (int i = 0; i < FEED_COUNT; i++)
		running = json_with(running, feed_names[i],
				    json_boolean(metrics->is_running[i]));
	return json_pack("{s:o, s:o, s:o}", "counters", counters, "running",
			 running, "memory",
			 memory_figures_to_json(&metrics->memory));
}

void
metrics_from_json(const json_t *json, struct metrics *metrics)
{
	const json_t *counters = json_object_get(json, "counters"),
		     *running = json_object_get(json, "running");
	*metrics = (struct metrics){.is_silent = counters == NULL};
	for (int i = 0; i < COUNTER_COUNT; i++)
		metrics->counters[i] =
			json_integer_value(json_array_get(counters, i));
	for (int i = 0; i < FEED_COUNT; i++)
		metrics->is_running[i] =
			json_is_true(json_object_get(running, feed_names[i]));
	memory_figures_from_json(json_object_get(json, "memory"),
				 &metrics->memory);
}

static void
write_heading(struct buffer *out, const char *name, const char *type,
	      const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		      type);
}

/** Every label's value is a word of ours, so none needs escaping. */
static void
write_series(struct buffer *out, const char *name, const char *label,
	     const char *label_value, int worker, uint64_t value)
{
	buffer_puts(out, name);
	if (label != NULL)
		buffer_printf(out, "{%s=\"%s\"", label, label_value);
	if (worker != 0)
		buffer_printf(out, "%cworker=\"%d\"", label != NULL ? ',' : '{',
			      worker);
	buffer_puts(out, label != NULL || worker != 0 ? "} " : " ");
	if (text_ends_with(name, "_seconds_total"))
		buffer_printf(out, "%" PRIu64 ".%09" PRIu64 "\n",
			      value / NS_PER_SECOND, value % NS_PER_SECOND);
	else
		buffer_printf(out, "%" PRIu64 "\n", value);
}

static void
write_counters(struct buffer *out, const char *prefix,
	       const struct metrics *processes, int count)
{
	for (const struct family *family = families;
	     family < families + lengthof(families); family++) {
		char name[64];
		snprintf(name, sizeof(name), "%s%s", prefix, family->name);
		write_heading(out, name, "counter", family->help);
		for (const struct metrics *at = processes;
		     at < processes + count; at++) {
			for (int i = 0; i < family->count && !at->is_silent;
			     i++)
				write_series(out, name, family->label,
					     family->label != NULL
						     ? family->label_value(i)
						     : NULL,
					     at->worker,
					     at->counters[family->first + i]);
		}
	}
}

void
metrics_write(struct buffer *out, const struct metrics *processes, int count)
{
	const struct metrics *end = processes + count;
	write_counters(out, "ljprof_", processes, count);
	const char *name = "ljprof_memory_bytes";
	write_heading(out, name, "gauge", "Memory by kind. The kinds overlap.");
	for (const struct metrics *at = processes; at < end; at++) {
		for (int kind = 0; kind < at->memory.kind_count; kind++)
			write_series(out, name, "kind", memory_kind_names[kind],
				     at->worker, at->memory.bytes[kind]);
	}
	name = "ljprof_sampling";
	write_heading(out, name, "gauge",
		      "1 while a source runs. Otherwise its counters stand "
		      "still.");
	for (const struct metrics *at = processes; at < end; at++) {
		for (int i = 0; i < FEED_COUNT && !at->is_silent; i++)
			write_series(out, name, "source", feed_names[i],
				     at->worker, at->is_running[i]);
	}
	if (processes->worker == 0)
		return;
	name = "ljprof_worker_up";
	write_heading(out, name, "gauge", "1 if the worker has answered.");
	for (const struct metrics *at = processes; at < end; at++)
		write_series(out, name, NULL, NULL, at->worker, !at->is_silent);
}

void
metrics_write_group(struct buffer *out, const uint64_t totals[COUNTER_COUNT])
{
	struct metrics group = {0};
	memcpy(group.counters, totals, sizeof(group.counters));
	write_counters(out, "ljprof_group_", &group, 1);
}
