/* Lists the columns of a profile. Any thread. */
#include "analysis/format/columns.h"

#include "analysis/profile/roles.h"
#include "base/util.h"

#define COLUMN(table, type, member, rows, count)                               \
	((struct column){#table, #member, rows, count, sizeof(struct type),    \
			 offsetof(struct type, member),                        \
			 sizeof(((struct type *)NULL)->member)})
#define OF_TABLE(table, type, member)                                          \
	COLUMN(table, type, member, profile->table.rows, profile->table.count)
#define OF_SAMPLES(table, type, member)                                        \
	COLUMN(table, type, member, profile->table, profile->sample_count)

enum { MEMORY_COLUMN_COUNT = 2 };

uint64_t
column_value(const struct column *column, uint32_t id)
{
	if (id == 0)
		return 0;
	const void *value = (const char *)column->rows +
			    (id - 1) * column->row_size + column->offset;
	switch (column->size) {
	case sizeof(uint8_t):
		return *(const uint8_t *)value;
	case sizeof(uint16_t):
		return *(const uint16_t *)value;
	case sizeof(uint64_t):
		return growth_of(*(const uint64_t *)value);
	default:
		return *(const uint32_t *)value;
	}
}

bool
columns_visit(const struct profile *profile,
	      void (*visit)(void *context, const struct column *column),
	      void *context)
{
	struct application_view view;
	if (!application_view_create(&view, profile)) {
		application_view_destroy(&view);
		return false;
	}
	const struct column columns[] = {
		OF_TABLE(functions, profile_function, name),
		OF_TABLE(functions, profile_function, file),
		OF_TABLE(functions, profile_function, first_line),
		OF_TABLE(functions, profile_function, kind),
		COLUMN(functions, function_view, role, view.functions + 1,
		       profile->functions.count),
		OF_TABLE(frames, profile_frame, function),
		OF_TABLE(frames, profile_frame, line),
		OF_TABLE(stacks, profile_stack, caller),
		OF_TABLE(stacks, profile_stack, frame),
		COLUMN(stacks, stack_view, display, view.stacks + 1,
		       profile->stacks.count),
		OF_TABLE(labels, profile_label, rest),
		OF_TABLE(labels, profile_label, key),
		OF_TABLE(labels, profile_label, value),
		OF_SAMPLES(samples, profile_sample, stack),
		OF_SAMPLES(samples, profile_sample, time_ms),
		OF_SAMPLES(samples, profile_sample, count),
		OF_SAMPLES(samples, profile_sample, trace),
		OF_SAMPLES(samples, profile_sample, state),
		OF_SAMPLES(samples, profile_sample, labels),
		OF_SAMPLES(memory, profile_memory, allocated_bytes),
		OF_SAMPLES(memory, profile_memory, live_bytes),
	};
	size_t count = lengthof(columns);
	if (!report_measure(&profile->report)->is_memory)
		count -= MEMORY_COLUMN_COUNT;
	for (size_t i = 0; i < count; i++)
		visit(context, &columns[i]);
	application_view_destroy(&view);
	return true;
}
