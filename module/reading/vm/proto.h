/*
 * Reads function prototypes. Signal-safe. As in the VM, a `pc` points just
 * after the instruction that runs.
 */
#pragma once

#include "base/util.h"
#include "reading/vm/bytecode.h"
#include "reading/vm/layout.h"

enum { CHUNK_NAME_MAX = 512, FUNCTION_NAME_MAX = 64, ORIGIN_VARIABLES = 6 };

/** The first line of a built-in that is written in bytecode. */
#define LINE_OF_BUILTIN UINT32_MAX

/** All that is kept of a prototype, which may be freed at any time. */
struct function_origin {
	uint32_t first_line, line_count;
	/** From proto_fingerprint(), or 0. */
	uint32_t fingerprint;
	/** variable_hash() of a few names that its source must have, or 0. */
	uint16_t variables[ORIGIN_VARIABLES];
	/** Where it was when it was read. Another may be there by now. */
	uintptr_t address;
	/** As given to load(). Last, so that a copy may stop at its NUL. */
	char chunk[CHUNK_NAME_MAX];
};

/** Saves hashing a chunk's name for each frame. Zero it before each walk. */
struct chunk_memo {
	uintptr_t chunk;
	uint64_t hash;
};

static inline struct instruction
vm_instruction_before(const struct vm *vm, uintptr_t pc)
{
	uint32_t word = peek32(vm->mode, pc - VM_INSTRUCTION);
	return (struct instruction){word, word >> 8, word >> 16, word >> 24,
				    word >> 16};
}

static inline uintptr_t
proto_code(const struct vm *vm, uintptr_t proto)
{
	return proto + vm->layout.shape.proto.size;
}

static inline bool
proto_contains(const struct vm *vm, uintptr_t proto, uintptr_t pc)
{
	return pc - proto_code(vm, proto) <=
	       (uintptr_t)VM_GET(32, vm, proto, proto.code_size) *
		       VM_INSTRUCTION;
}

static inline uintptr_t
proto_of_function(const struct vm *vm, uintptr_t function)
{
	return VM_REF(vm, function, function.code) -
	       vm->layout.shape.proto.size;
}

/** The prototype that holds the instruction before `pc`, or 0. */
uintptr_t
proto_at(const struct vm *vm, uintptr_t pc);

/** 0 without debug information, or if `pc` is elsewhere. */
static inline uint32_t
proto_line(const struct vm *vm, uintptr_t proto, uintptr_t pc)
{
	uintptr_t lines = VM_REF(vm, proto, proto.lines);
	if (lines == 0 || !proto_contains(vm, proto, pc))
		return 0;
	uint32_t first = VM_GET(32, vm, proto, proto.first_line);
	size_t passed = (pc - proto_code(vm, proto)) / VM_INSTRUCTION;
	/* The header has no entry. */
	if (passed < 2)
		return first;
	size_t index = passed - 2;
	uint32_t count = VM_GET(32, vm, proto, proto.line_count);
	if (count <= UINT8_MAX)
		return first + peek8(vm->mode, lines + index);
	if (count <= UINT16_MAX)
		return first + peek16(vm->mode, lines + index * 2);
	return first + peek32(vm->mode, lines + index * 4);
}

/** Of a long string, only the two ends count. */
uint64_t
vm_string_hash(const struct vm *vm, uintptr_t string);

/** Tells functions apart by content, since addresses are reused. */
static inline uint64_t
proto_key(const struct vm *vm, uintptr_t proto, struct chunk_memo *memo)
{
	uintptr_t chunk = VM_REF(vm, proto, proto.chunk);
	if (chunk != memo->chunk)
		*memo = (struct chunk_memo){chunk, vm_string_hash(vm, chunk)};
	/* The first line, with the line count after it. */
	uint64_t lines = VM_GET(64, vm, proto, proto.first_line);
	uint64_t key = hash_mix(hash_mix(memo->hash, lines),
				VM_GET(32, vm, proto, proto.total_size));
	/* Stripped functions, and those that share a line, can look alike. */
	return lines >> 32 == 0 ? hash_mix(key, proto) : key;
}

/**
 * A hash of the code and constants, never 0. It is the same in each process,
 * and before and after compilation.
 */
uint32_t
proto_fingerprint(const struct vm *vm, uintptr_t proto);

/** Never 0. Only as much counts as fits in FUNCTION_NAME_MAX. */
uint16_t
variable_hash(const char *name, size_t size);

/** Ends the copy of a long source with its `length`, to tell more apart. */
void
chunk_note_length(char chunk[CHUNK_NAME_MAX], size_t length);

/** Leaves the fingerprint 0. */
void
proto_origin(const struct vm *vm, uintptr_t proto,
	     struct function_origin *origin);

/** The string constant with this number, as an object. */
uintptr_t
proto_constant(const struct vm *vm, uintptr_t proto, unsigned index);

/** The address of a name as a C string, or 0 if it has none. */
uintptr_t
proto_upvalue_name(const struct vm *vm, uintptr_t proto, unsigned index);

/** Likewise for the variable in a slot, which may be a parameter. */
uintptr_t
proto_variable_name(const struct vm *vm, uintptr_t proto, uintptr_t pc,
		    unsigned slot, bool *is_parameter);

/** Likewise. Parameters have none: theirs says nothing about a value. */
uintptr_t
proto_local_name(const struct vm *vm, uintptr_t proto, uintptr_t pc,
		 unsigned slot);
