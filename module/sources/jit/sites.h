/*
 * The places where traces start, with what became of them, in a table of a
 * fixed size. Nothing in it points into the VM. The owner does the locking.
 */
#pragma once

#include "analysis/profile/jit_report.h"
#include "base/util.h"
#include "reading/vm/proto.h"

enum { OP_VARARG = 71 };

/** An instruction. */
struct place {
	/** From proto_key(); 0 if the place is not known. */
	uint64_t function;
	uint32_t position, line;
	struct function_origin origin;
};

struct cause {
	/** An enum reason, and the bytecode or the built-in that it names. */
	uint16_t reason, detail;
	/** The place comes from reading the bytecode, not from an abort. */
	bool is_inferred;
	/** What the code calls a C function, or "". */
	char callee[FUNCTION_NAME_MAX];
	struct place at;
};

enum site_kind {
	SITE_LOOP,
	SITE_FUNCTION,
	/** Goes on from an exit of another trace, or from a stitched call. */
	SITE_BRANCH
};

struct site {
	enum site_kind kind;
	/** Unless it has failed, `state` and `cause` mean nothing. */
	bool has_failed;
	enum jit_state state;
	/** Since it was last compiled. */
	uint64_t aborts;
	/** Since the first flush. */
	uint64_t compilations;
	uint64_t touched;
	/** The lines that run interpreted if it fails. */
	uint32_t first_line, last_line;
	struct place start;
	struct cause cause;
};

enum { SITE_WAYS = 8, SITE_COUNT = 256 * SITE_WAYS };

/** All zeroes is empty. A key picks SITE_WAYS rows, and takes one of them. */
struct site_table {
	/** 0 for a free row. */
	uint64_t keys[SITE_COUNT];
	uint64_t clock, evicted_count;
	struct site rows[SITE_COUNT];
};

static inline uintptr_t
position_pc(const struct vm *vm, uintptr_t proto, uint32_t position)
{
	return proto_code(vm, proto) + (position + 1UL) * VM_INSTRUCTION;
}

static inline struct instruction
instruction_at(const struct vm *vm, uintptr_t proto, uint32_t position)
{
	return vm_instruction_before(vm, position_pc(vm, proto, position));
}

void
place_read(struct place *place, const struct vm *vm, uintptr_t proto,
	   uint32_t position);

/** The instructions of a loop that is not compiled, or of the function. */
void
site_extent(const struct vm *vm, uintptr_t proto, uint32_t position,
	    uint32_t *first, uint32_t *last);

/** NULL if it is not there. */
struct site *
site_find(struct site_table *table, uint64_t function, uint32_t position,
	  bool is_branch);

/** Finds or adds it, if need be in place of the one that tells least. */
struct site *
site_intern(struct site_table *table, const struct vm *vm, uintptr_t proto,
	    uint32_t position, bool is_branch);
