/* Steps from a native frame to its caller's. Signal-safe. */
#include "reading/unwind/unwinder.h"

#include "base/util.h"
#include "reading/unwind/machine_code.h"

enum {
	WORD = 8,
	/* No real frame is larger, so a wrong rule shows. */
	FRAME_SIZE_MAX = 16 << 20,
};

struct registers
registers_of_fiber(enum peek_mode mode, uintptr_t sp)
{
	uintptr_t saved[ARCH_SWITCH_BYTES / WORD];
	struct registers registers;
	peek_bytes(mode, saved, sp, sizeof(saved));
	registers_from_switch(&registers, saved, sp);
	return registers;
}

void
unwinder_begin(struct unwinder *unwinder, enum peek_mode mode)
{
	unwinder->mode = mode;
	unwinder->objects.round++;
}

__attribute__((cold, noinline)) static void
site_load(struct code_site *site, enum peek_mode mode,
	  const struct object *object, uintptr_t pc)
{
	struct cfi_function function;
	cfi_find(mode, object->frame_index, pc, &site->rule, &function);
	site->pc = pc;
	site->function_start =
		function.start != 0 ? function.start - object->bias : 0;
}

const struct code_site *
unwinder_site(struct unwinder *unwinder, const struct object *object,
	      uintptr_t pc)
{
	struct code_site *site =
		&unwinder->sites[hash_mix(0, pc) % UNWIND_CACHE_SIZE];
	/* The same file may be loaded again at another address. */
	uint64_t object_key = object->key ^ object->bias;
	if (site->pc != pc || site->object_key != object_key) {
		site_load(site, unwinder->mode, object, pc);
		site->object_key = object_key;
	}
	return site;
}

static inline uintptr_t
saved_value(enum peek_mode mode, const struct registers *registers,
	    uintptr_t frame_address, struct cfi_saved saved, uintptr_t current)
{
	switch (saved.place) {
	case CFI_UNCHANGED:
		return current;
	case CFI_AT_FRAME_ADDRESS:
		return peek64(mode, frame_address + saved.operand);
	case CFI_AT_FP:
		return peek64(mode,
			      registers->value[REGISTER_FP] + saved.operand);
	case CFI_IN_REGISTER:
		return (uint16_t)saved.operand < REGISTER_COUNT
			       ? registers->value[saved.operand]
			       : 0;
	default:
		return 0;
	}
}

static enum unwind_result
unwind_signal_frame(enum peek_mode mode, struct registers *registers)
{
	mcontext_t context;
	if (!peek_bytes(mode, &context,
			registers->value[REGISTER_SP] + ARCH_SIGNAL_CONTEXT +
				offsetof(ucontext_t, uc_mcontext),
			sizeof(context)))
		return UNWIND_FAILED;
	registers_from_context(registers, &context);
	return UNWIND_STEPPED;
}

enum unwind_result
unwind_step(enum peek_mode mode, const struct cfi_rule *rule,
	    struct registers *registers)
{
	if (rule->kind == CFI_NO_RULE)
		return UNWIND_FAILED;
	if (rule->kind == CFI_OUTERMOST)
		return UNWIND_AT_ROOT;
	if (rule->kind == CFI_SIGNAL)
		return unwind_signal_frame(mode, registers);
	const uintptr_t *value = registers->value;
	uintptr_t address = value[rule->base] + rule->offset;
	if (rule->kind == CFI_INDIRECT)
		address = peek64(mode, address) + rule->addend;
	/* Only an interrupted function can have popped its return address. */
	if (address - value[REGISTER_SP] > FRAME_SIZE_MAX ||
	    (address == value[REGISTER_SP] && registers->is_caller))
		return UNWIND_FAILED;
	uintptr_t link = REGISTER_RETURN != REGISTER_PC ? value[REGISTER_RETURN]
							: 0,
		  pc = saved_value(mode, registers, address, rule->pc, link),
		  kept[KEPT_REGISTER_COUNT];
	if (!peek_is_plausible(pc & ARCH_RETURN_MASK))
		return UNWIND_FAILED;
#pragma GCC unroll 8
	for (int i = 0; i < KEPT_REGISTER_COUNT; i++)
		kept[i] = saved_value(mode, registers, address, rule->kept[i],
				      value[kept_registers[i]]);
	registers_return(registers, pc, address);
	for (int i = 0; i < KEPT_REGISTER_COUNT; i++)
		registers->value[kept_registers[i]] = kept[i];
	return UNWIND_STEPPED;
}

bool
unwinder_is_return_address(struct unwinder *unwinder, uintptr_t address)
{
	return peek_is_plausible(address) &&
	       object_find(&unwinder->objects, unwinder->mode, address - 1) !=
		       NULL &&
	       code_follows_call(unwinder->mode, address);
}

uintptr_t
unwinder_find_frame_pointer(struct unwinder *unwinder, uintptr_t function,
			    uintptr_t sp)
{
	/* Skip the locals: they may hold stale frames of earlier calls. */
	uintptr_t first = sp + code_local_bytes(unwinder->mode, function);
	for (uintptr_t slot = first; slot <= first + ARCH_PUSHED_BYTES;
	     slot += WORD) {
		if (unwinder_is_return_address(
			    unwinder, peek64(unwinder->mode, slot + WORD)))
			return slot;
	}
	return 0;
}
