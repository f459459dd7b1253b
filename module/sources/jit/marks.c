/* Finds sites after the fact. Any thread: no read can fault. */
#include "sources/jit/marks.h"

#include <string.h>

#include "sources/jit/reasons.h"
#include "sources/jit/settings.h"

/** In the byte after a prototype's count of upvalues. */
enum { FLAG_OFF = 0x08, FLAG_HAS_MARKS = 0x10 };

enum { CODE_SCAN_MAX = 1 << 18 };

static uint8_t
proto_flags(const struct vm *vm, uintptr_t proto)
{
	return peek8(vm->mode,
		     proto + vm->layout.shape.proto.upvalue_count + 1);
}

bool
proto_is_off(const struct vm *vm, uintptr_t proto)
{
	return (proto_flags(vm, proto) & FLAG_OFF) != 0;
}

bool
position_is_marked(const struct vm *vm, uintptr_t proto, uint32_t position)
{
	/* Each such opcode comes just before the compiled one. */
	unsigned next = instruction_at(vm, proto, position).op + 1U;
	return next == OP_COMPILED_FOR || next == OP_COMPILED_ITERATION ||
	       next == OP_COMPILED_LOOP ||
	       next == vm->layout.opcode_function + 2U;
}

uint32_t
marks_next(const struct vm *vm, uintptr_t proto, uint32_t from)
{
	uint32_t size = VM_GET(32, vm, proto, proto.code_size);
	for (; from < MIN(size, CODE_SCAN_MAX); from++) {
		if (position_is_marked(vm, proto, from))
			return from;
	}
	return UINT32_MAX;
}

/** The VM keeps no place with a reason, but a closure is never compiled. */
static void
infer_closure(struct cause *cause, const struct vm *vm, uintptr_t proto,
	      uint32_t start)
{
	uint32_t at, last;
	site_extent(vm, proto, start, &at, &last);
	for (; at <= MIN(last, CODE_SCAN_MAX); at++) {
		if (instruction_at(vm, proto, at).op != OP_NEW_FUNCTION)
			continue;
		cause->detail = OP_NEW_FUNCTION;
		cause->is_inferred = true;
		place_read(&cause->at, vm, proto, at);
		return;
	}
}

static void
add_site(struct site_table *table, const struct vm *vm, uintptr_t proto,
	 uint32_t position)
{
	struct site *site = site_intern(table, vm, proto, position, false);
	bool has_cause = site->has_failed && site->state != JIT_STITCHED;
	site->has_failed = true;
	site->state = proto_is_off(vm, proto) ? JIT_OFF : JIT_BLACKLISTED;
	if (site->state == JIT_OFF) {
		site->cause = (struct cause){.reason = REASON_OFF};
		place_read(&site->cause.at, vm, proto, 0);
	} else if (!has_cause) {
		int code = compiler_penalty(
			vm, position_pc(vm, proto, position) - VM_INSTRUCTION);
		site->cause = (struct cause){
			.reason = code >= 0 && code < REASON_VM_COUNT
					  ? code
					  : REASON_UNKNOWN};
		if (code == REASON_BYTECODE)
			infer_closure(&site->cause, vm, proto, position);
	}
}

static bool
is_still_there(const struct vm *vm, const struct function_origin *origin)
{
	struct function_origin now;
	proto_origin(vm, origin->address, &now);
	return vm_is(vm, origin->address, VM_PROTO) &&
	       now.first_line == origin->first_line &&
	       now.line_count == origin->line_count &&
	       strcmp(now.chunk, origin->chunk) == 0;
}

void
marks_add_sites(struct site_table *table, struct vm vm,
		const struct function_origin *origin)
{
	uintptr_t proto = origin->address;
	vm.mode = PEEK_BY_SYSCALL;
	if (proto == 0 || origin->first_line == LINE_OF_BUILTIN ||
	    (proto_flags(&vm, proto) & (FLAG_OFF | FLAG_HAS_MARKS)) == 0)
		return;
	vm.mode = peek_claim_copies();
	if (is_still_there(&vm, origin)) {
		if (proto_is_off(&vm, proto))
			add_site(table, &vm, proto, 0);
		for (uint32_t at = marks_next(&vm, proto, 0); at != UINT32_MAX;
		     at = marks_next(&vm, proto, at + 1))
			add_site(table, &vm, proto, at);
	}
	peek_release_copies(vm.mode);
}
