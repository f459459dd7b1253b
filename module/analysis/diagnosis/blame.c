/* Finds the frame that answers for each stack. Any thread. */
#include "analysis/diagnosis/blame.h"

#include <string.h>

#include "analysis/profile/roles.h"
#include "base/memory.h"
#include "base/util.h"

uint32_t
attribution_function(const struct attribution *attribution, uint32_t stack)
{
	uint32_t frame = attribution->blames[stack].frame;
	return frame != 0 ? profile_frame(attribution->profile, frame)->function
			  : 0;
}

/**
 * A frame takes the blame from an outer one of the same role or a lesser one.
 * `roles` is by function.
 */
static struct blame
blame_stack(const struct attribution *attribution, const uint64_t *roles,
	    uint32_t id)
{
	const struct profile *profile = attribution->profile;
	const struct profile_stack *stack = profile_stack(profile, id);
	struct blame blame = attribution->blames[stack->caller];
	uint32_t function = profile_stack_function(profile, id),
		 blamed = attribution_function(attribution, stack->caller);
	blame.is_held_up |=
		roles[function] == ROLE_MARKER &&
		strcmp(function_name(profile, function), FRAME_NAME_BUSY) == 0;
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
attribution_create(struct attribution *attribution,
		   const struct profile *profile)
{
	uint32_t count = profile->stacks.count + 1;
	*attribution = (struct attribution){
		profile, memory_new(count, sizeof(*attribution->blames)),
		memory_new(count, sizeof(*attribution->weights)),
		.sums = memory_new(sum_count(profile),
				   sizeof(*attribution->sums))};
	if (attribution->blames == NULL || attribution->weights == NULL ||
	    attribution->sums == NULL)
		return false;
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		attribution->sums[id] = role_of_function(profile, id);
	for (uint32_t id = 1; id < count; id++)
		attribution->blames[id] =
			blame_stack(attribution, attribution->sums, id);
	return true;
}

void
attribution_destroy(struct attribution *attribution)
{
	memory_free(attribution->blames);
	memory_free(attribution->weights);
	memory_free(attribution->sums);
}

void
attribution_clear(struct attribution *attribution)
{
	memset(attribution->weights, 0,
	       (attribution->profile->stacks.count + 1) *
		       sizeof(*attribution->weights));
	attribution->total = 0;
}

enum aspect { BY_FUNCTION, BY_FRAME, BY_CALLEE, BY_CALLER };

/**
 * Among the stacks of a function, or with 0 among all. Its weight is left in
 * the sums.
 */
static uint32_t
heaviest(const struct attribution *attribution, enum aspect aspect,
	 uint32_t function)
{
	uint64_t *sums = attribution->sums;
	uint32_t best = 0;
	memset(sums, 0, sum_count(attribution->profile) * sizeof(*sums));
	for (uint32_t id = 1; id <= attribution->profile->stacks.count; id++) {
		const struct blame *blame = &attribution->blames[id];
		const uint32_t keys[] = {attribution_function(attribution, id),
					 blame->frame, blame->callee,
					 blame->caller};
		uint32_t key = keys[aspect];
		if (key == 0 ||
		    (function != 0 && keys[BY_FUNCTION] != function))
			continue;
		sums[key] += attribution->weights[id];
		best = sums[key] > sums[best] ? key : best;
	}
	return best;
}

struct hotspot
attribution_take(struct attribution *attribution)
{
	uint32_t function = heaviest(attribution, BY_FUNCTION, 0);
	if (function == 0)
		return (struct hotspot){0};
	struct hotspot hotspot = {attribution->profile, function,
				  .weight = attribution->sums[function]};
	hotspot.line = profile_frame(attribution->profile,
				     heaviest(attribution, BY_FRAME, function))
			       ->line;
	hotspot.caller = heaviest(attribution, BY_CALLER, function);
	uint32_t callee = heaviest(attribution, BY_CALLEE, function);
	hotspot.callee =
		2 * attribution->sums[callee] > hotspot.weight ? callee : 0;
	for (uint32_t id = 1; id <= attribution->profile->stacks.count; id++) {
		if (attribution_function(attribution, id) == function)
			attribution->weights[id] = 0;
	}
	return hotspot;
}
