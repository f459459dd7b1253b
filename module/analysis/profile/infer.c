/* Recovers kinds and states from the names of frames. Any thread. */
#include "analysis/profile/infer.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "reading/vm/builtins.h"

/** Cuts between characters. */
static void
copy_text(char *to, size_t room, const char *text)
{
	size_t size = strnlen(text, room - 1);
	while (size > 0 && (text[size] & 0xc0) == 0x80)
		size--;
	memcpy(to, text, size);
	to[size] = '\0';
}

void
infer_foreign_type(struct report *report, const char *type, const char *unit)
{
	copy_text(report->type, sizeof(report->type),
		  *type != '\0' ? type : "values");
	copy_text(report->unit, sizeof(report->unit),
		  *unit != '\0' ? unit : "count");
	report->interval_ns = MAX(unit_in_ns(unit), 1);
	report->clock = clock_by_name(type);
}

static bool
is_builtin(const char *name)
{
	for (unsigned id = 0; id < VM_ID_COUNT; id++) {
		const char *builtin = builtin_name(id);
		if (builtin != NULL && *builtin == *name &&
		    strcmp(builtin, name) == 0)
			return true;
	}
	return false;
}

/** Splits `name (file:line)` in place. False if the text has another shape. */
static bool
split_lua_name(char *text, const char **file, uint32_t *line)
{
	char *opening = strstr(text, " ("), *colon = strrchr(text, ':');
	if (opening == NULL || colon == NULL || colon < opening)
		return false;
	size_t digits = strspn(colon + 1, "0123456789");
	/* Only what is written back the same. */
	if (digits == 0 || digits > 9 || (digits > 1 && colon[1] == '0') ||
	    strcmp(colon + 1 + digits, ")") != 0)
		return false;
	*opening = *colon = '\0';
	*file = opening + strlen(" (");
	*line = strtoul(colon + 1, NULL, 10);
	return true;
}

uint32_t
infer_function(struct profile *profile, uint32_t name, uint32_t file,
	       uint32_t first_line)
{
	/* Copies, since the profile's strings move as it grows. */
	char *text = strdup(profile_string(profile, name));
	char *given_file = strdup(profile_string(profile, file));
	profile->failed |= text == NULL || given_file == NULL;
	uint32_t id = 0;
	if (text != NULL && given_file != NULL) {
		const char *path = given_file;
		enum function_kind kind = FUNCTION_NATIVE;
		if (split_lua_name(text, &path, &first_line))
			kind = FUNCTION_LUA;
		else if (*text == '[' && text_ends_with(text, "]"))
			kind = FUNCTION_MARKER;
		else if (*path == '\0' && is_builtin(text))
			kind = FUNCTION_BUILTIN;
		id = profile_add_function(profile, kind, text, path,
					  first_line);
	}
	free(text);
	free(given_file);
	return id;
}

/** VM_STATE_COUNT for a marker that stands for no state. */
static enum vm_state
state_of_marker(const char *marker)
{
	if (strcmp(marker, FRAME_NAME_BLOCKED) == 0)
		return STATE_BLOCKED;
	if (strcmp(marker, FRAME_NAME_IDLE) == 0)
		return STATE_IDLE;
	if (strcmp(marker, vm_state_frame(STATE_PARKED)) == 0)
		return STATE_PARKED;
	for (int state = 0; state < VM_STATE_COUNT; state++) {
		const char *frame = vm_state_frame(state),
			   *name = vm_state_name(state);
		if ((frame != NULL && strcmp(marker, frame) == 0) ||
		    (text_starts_with(marker + 1, name) &&
		     strlen(marker) == strlen(name) + 2))
			return state;
	}
	return VM_STATE_COUNT;
}

struct stack_facts {
	enum vm_state state;
	bool is_truncated, is_dropped;
};

static struct stack_facts
examine_stack(const struct profile *profile, uint32_t id)
{
	struct stack_facts facts = {.state = VM_STATE_COUNT};
	for (bool is_innermost = true; id != 0; is_innermost = false) {
		const struct profile_function *function = profile_function(
			profile, profile_stack_function(profile, id));
		enum vm_state state = VM_STATE_COUNT;
		if (function->kind == FUNCTION_MARKER) {
			const char *name =
				profile_string(profile, function->name);
			state = state_of_marker(name);
			facts.is_truncated |=
				strcmp(name, FRAME_NAME_TRUNCATED) == 0;
			facts.is_dropped |=
				strcmp(name, FRAME_NAME_DROPPED) == 0;
		} else if (function->kind != FUNCTION_NATIVE) {
			state = is_innermost && function->kind == FUNCTION_LUA
					? VM_LFUNC
					: VM_CFUNC;
		}
		if (facts.state == VM_STATE_COUNT)
			facts.state = state;
		id = profile_stack(profile, id)->caller;
	}
	return facts;
}

static void
count_sample(struct profile *profile, struct profile_sample *sample,
	     uint64_t count)
{
	struct stack_facts facts = examine_stack(profile, sample->stack);
	struct report *report = &profile->report;
	/* Files of version 0.1 give a wait one of the VM's states. */
	if (sample->state == VM_STATE_COUNT || state_is_wait(facts.state))
		sample->state =
			facts.state != VM_STATE_COUNT ? facts.state : VM_INTERP;
	report_count(report, sample->state, count);
	report->truncated += facts.is_truncated ? count : 0;
	report->dropped += facts.is_dropped ? count : 0;
	report->outside_vm +=
		facts.state == VM_STATE_COUNT && sample->state == VM_INTERP
			? count
			: 0;
}

void
infer_sample(struct profile *profile, struct profile_sample sample)
{
	if (profile->failed || sample.count == 0)
		return;
	count_sample(profile, &sample, sample.count);
	profile_add_sample(profile, sample);
}

void
infer_memory(struct profile *profile, struct profile_sample sample,
	     struct profile_memory memory)
{
	if (profile->failed)
		return;
	count_sample(
		profile, &sample,
		MAX(memory.allocated_bytes / profile->report.interval_ns, 1));
	profile_add_memory(profile, sample, memory);
}
