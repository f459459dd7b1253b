/* Builds a profile value. Any thread. */
#include "analysis/profile/profile.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/util.h"

struct profile_string {
	uint64_t hash;
	size_t offset;
};

void
profile_create(struct profile *profile)
{
	*profile = (struct profile){
		.strings = TABLE_OF(uint64_t, struct profile_string),
		.functions = TABLE_OF(struct profile_function,
				      struct profile_function),
		.frames = TABLE_OF(struct profile_frame, struct profile_frame),
		.stacks = TABLE_OF(struct profile_stack, struct profile_stack),
		.labels = TABLE_OF(struct profile_label, struct profile_label),
	};
}

void
profile_destroy(struct profile *profile)
{
	table_clear(&profile->strings);
	table_clear(&profile->functions);
	table_clear(&profile->frames);
	table_clear(&profile->stacks);
	table_clear(&profile->labels);
	buffer_destroy(&profile->string_bytes);
	memory_free(profile->memory);
	memory_free(profile->samples);
	memory_free(profile->line_texts);
	memory_free(profile->jit);
	json_decref(profile->notes);
	profile_create(profile);
}

void
profile_set_limit(struct profile *profile, size_t size)
{
	profile->budget.limit = size;
	profile->strings.budget = profile->functions.budget =
		profile->frames.budget = profile->stacks.budget =
			profile->labels.budget = &profile->budget;
}

static uint32_t
profile_intern(struct profile *profile, struct table *table, const void *key)
{
	uint32_t id = profile->failed ? 0 : table_intern(table, key);
	profile->failed = id == 0;
	return id;
}

const char *
profile_string(const struct profile *profile, uint32_t id)
{
	if (id == 0)
		return "";
	const struct profile_string *string = table_row(&profile->strings, id);
	return profile->string_bytes.data + string->offset;
}

/** Interns the text that has been appended to the bytes since `offset`. */
static uint32_t
profile_finish_string(struct profile *profile, size_t offset)
{
	struct buffer *bytes = &profile->string_bytes;
	if (bytes->size == offset && !bytes->failed)
		return 0;
	buffer_putc(bytes, '\0');
	profile->failed |= bytes->failed;
	if (profile->failed)
		return 0;
	const char *text = bytes->data + offset;
	uint64_t hash = hash_bytes(0, text, bytes->size - offset);
	for (uint32_t id; (id = table_find(&profile->strings, &hash)) != 0;
	     hash++) {
		if (strcmp(profile_string(profile, id), text) == 0) {
			buffer_truncate(bytes, offset);
			return id;
		}
	}
	uint32_t id = profile_intern(profile, &profile->strings, &hash);
	if (id != 0)
		((struct profile_string *)table_row(&profile->strings, id))
			->offset = offset;
	return id;
}

uint32_t
profile_add_string(struct profile *profile, const char *bytes, size_t size)
{
	size_t offset = profile->string_bytes.size;
	text_append_clean(&profile->string_bytes, bytes, size);
	return profile_finish_string(profile, offset);
}

uint32_t
profile_add_function(struct profile *profile, enum function_kind kind,
		     const char *name, const char *file, uint32_t first_line)
{
	struct buffer *bytes = &profile->string_bytes;
	size_t offset = bytes->size;
	text_append_clean(bytes, name, strlen(name));
	if (kind == FUNCTION_LUA) {
		buffer_puts(bytes, " (");
		text_append_clean(bytes, file, strlen(file));
		buffer_printf(bytes, ":%u)", first_line);
	}
	struct profile_function function = {.first_line = first_line,
					    .kind = kind};
	function.name = profile_finish_string(profile, offset);
	function.file = profile_add_string(profile, file, strlen(file));
	return profile_intern(profile, &profile->functions, &function);
}

uint32_t
profile_add_call(struct profile *profile, uint32_t caller, uint32_t function,
		 uint32_t line)
{
	struct profile_frame frame = {function, line};
	struct profile_stack stack = {
		caller, profile_intern(profile, &profile->frames, &frame)};
	return profile_intern(profile, &profile->stacks, &stack);
}

uint32_t
profile_add_marker(struct profile *profile, uint32_t caller, const char *name)
{
	return profile_add_call(
		profile, caller,
		profile_add_function(profile, FUNCTION_MARKER, name, "", 0), 0);
}

uint32_t
profile_add_state(struct profile *profile, enum vm_state state)
{
	if (state_is_wait(state))
		return profile_add_marker(profile, 0,
					  state == STATE_IDLE
						  ? FRAME_NAME_IDLE
						  : FRAME_NAME_BLOCKED);
	char name[16];
	snprintf(name, sizeof(name), "[%s]", vm_state_name(state));
	return profile_add_marker(profile, 0, name);
}

static uint32_t
push_label(struct profile *profile, uint32_t rest, struct profile_label label)
{
	label.rest = rest;
	return label.value == 0
		       ? rest
		       : profile_intern(profile, &profile->labels, &label);
}

uint32_t
profile_link_label(struct profile *profile, uint32_t set, uint32_t key,
		   uint32_t value)
{
	struct profile_label added = {.key = key, .value = value};
	if (profile->failed || added.key == 0)
		return profile->failed ? 0 : set;
	/* Greater keys come off the set, and go back on after the new one. */
	struct buffer lifted = {0};
	while (set != 0) {
		struct profile_label last = *profile_label(profile, set);
		int order = strcmp(profile_string(profile, last.key),
				   profile_string(profile, added.key));
		if (order < 0)
			break;
		if (order > 0)
			buffer_append(&lifted, &last, sizeof(last));
		set = last.rest;
	}
	profile->failed |= lifted.failed;
	set = push_label(profile, set, added);
	const struct profile_label *greater = (const void *)lifted.data;
	for (size_t i = lifted.size / sizeof(*greater); i-- > 0;)
		set = push_label(profile, set, greater[i]);
	buffer_destroy(&lifted);
	return profile->failed ? 0 : set;
}

uint32_t
profile_add_label(struct profile *profile, uint32_t set, const char *key,
		  const char *value)
{
	uint32_t key_id = profile_add_string(profile, key, strlen(key));
	return profile_link_label(
		profile, set, key_id,
		profile_add_string(profile, value, strlen(value)));
}

void
profile_add_sample(struct profile *profile, struct profile_sample sample)
{
	if (profile->failed)
		return;
	struct profile_sample *samples = budget_make_room(
		profile->stacks.budget, profile->samples, sizeof(sample),
		profile->sample_count, &profile->sample_capacity);
	profile->failed = samples == NULL;
	if (samples == NULL)
		return;
	profile->samples = samples;
	samples[profile->sample_count++] = sample;
}

static uint64_t
measured_bytes(const struct profile *profile,
	       const struct profile_memory *memory)
{
	const uint64_t values[MEMORY_TYPE_COUNT] = {
		[MEMORY_TYPE_ALLOCATED] = memory->allocated_bytes,
		[MEMORY_TYPE_LIVE] = growth_of(memory->live_bytes)};
	return values[report_measure(&profile->report)->type];
}

void
profile_add_memory(struct profile *profile, struct profile_sample sample,
		   struct profile_memory memory)
{
	if (profile->failed)
		return;
	struct profile_memory *rows = budget_make_room(
		profile->stacks.budget, profile->memory, sizeof(memory),
		profile->sample_count, &profile->memory_capacity);
	profile->failed = rows == NULL;
	if (rows == NULL)
		return;
	profile->memory = rows;
	rows[profile->sample_count] = memory;
	sample.count = measured_bytes(profile, &memory);
	profile_add_sample(profile, sample);
}

void
profile_set_measure(struct profile *profile, enum profile_measure measure)
{
	profile->report.measure = measure;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		profile->samples[i].count =
			measured_bytes(profile, &profile->memory[i]);
}

uint64_t
profile_total(const struct profile *profile)
{
	uint64_t total = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		total += profile->samples[i].count;
	return total;
}
