/* Finds the frame that answers for each stack. Any thread. */
#include "analysis/diagnosis/blame.h"

#include <string.h>

#include "analysis/profile/roles.h"
#include "base/memory.h"
#include "base/util.h"

uint32_t
tally_function(const struct tally *tally, uint32_t stack)
{
	uint32_t frame = tally->blames[stack].frame;
	return frame != 0 ? profile_frame(tally->profile, frame)->function : 0;
}

/**
 * A frame takes the blame from an outer one of the same role or a lesser one.
 * `roles` is by function.
 */
static struct blame
blame_stack(const struct tally *tally, const uint64_t *roles, uint32_t id)
{
	const struct profile *profile = tally->profile;
	const struct profile_stack *stack = profile_stack(profile, id);
	struct blame blame = tally->blames[stack->caller];
	uint32_t function = profile_stack_function(profile, id),
		 blamed = tally_function(tally, stack->caller);
	const struct profile_function *row =
		profile_function(profile, function);
	blame.is_held_up |= row->kind == FUNCTION_MARKER &&
			    strcmp(profile_string(profile, row->name),
				   FRAME_NAME_BUSY) == 0;
	if (blame.is_held_up || roles[function] < ROLE_NATIVE)
		return blame;
	if (roles[function] >= roles[blamed])
		return (struct blame){
			stack->frame,
			.caller = blamed != function ? blamed : blame.caller};
	blame.callee = blame.callee != 0 ? blame.callee : function;
	return blame;
}

static uint32_t
sum_count(const struct profile *profile)
{
	return MAX(profile->frames.count, profile->functions.count) + 1;
}

bool
tally_create(struct tally *tally, const struct profile *profile)
{
	uint32_t count = profile->stacks.count + 1;
	*tally = (struct tally){
		profile, memory_new(count, sizeof(*tally->blames)),
		memory_new(count, sizeof(*tally->weights)),
		.sums = memory_new(sum_count(profile), sizeof(*tally->sums))};
	if (tally->blames == NULL || tally->weights == NULL ||
	    tally->sums == NULL)
		return false;
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		tally->sums[id] = role_of_function(profile, id);
	for (uint32_t id = 1; id < count; id++)
		tally->blames[id] = blame_stack(tally, tally->sums, id);
	return true;
}

void
tally_destroy(struct tally *tally)
{
	memory_free(tally->blames);
	memory_free(tally->weights);
	memory_free(tally->sums);
}

void
tally_clear(struct tally *tally)
{
	memset(tally->weights, 0,
	       (tally->profile->stacks.count + 1) * sizeof(*tally->weights));
	tally->total = 0;
}

enum aspect { BY_FUNCTION, BY_FRAME, BY_CALLEE, BY_CALLER };

/**
 * Among the stacks of a function, or with 0 among all. Its weight is left in
 * the sums.
 */
static uint32_t
heaviest(const struct tally *tally, enum aspect aspect, uint32_t function)
{
	uint64_t *sums = tally->sums;
	uint32_t best = 0;
	memset(sums, 0, sum_count(tally->profile) * sizeof(*sums));
	for (uint32_t id = 1; id <= tally->profile->stacks.count; id++) {
		const struct blame *blame = &tally->blames[id];
		const uint32_t keys[] = {tally_function(tally, id),
					 blame->frame, blame->callee,
					 blame->caller};
		uint32_t key = keys[aspect];
		if (key == 0 ||
		    (function != 0 && keys[BY_FUNCTION] != function))
			continue;
		sums[key] += tally->weights[id];
		best = sums[key] > sums[best] ? key : best;
	}
	return best;
}

struct suspect
tally_take(struct tally *tally)
{
	uint32_t function = heaviest(tally, BY_FUNCTION, 0);
	if (function == 0)
		return (struct suspect){0};
	struct suspect suspect = {tally->profile, function,
				  .weight = tally->sums[function]};
	suspect.line = profile_frame(tally->profile,
				     heaviest(tally, BY_FRAME, function))
			       ->line;
	suspect.caller = heaviest(tally, BY_CALLER, function);
	uint32_t callee = heaviest(tally, BY_CALLEE, function);
	suspect.callee = 2 * tally->sums[callee] > suspect.weight ? callee : 0;
	for (uint32_t id = 1; id <= tally->profile->stacks.count; id++) {
		if (tally_function(tally, id) == function)
			tally->weights[id] = 0;
	}
	return suspect;
}
