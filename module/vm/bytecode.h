/* The parts of LuaJIT 2.1's bytecode that we read. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum opcode {
	OP_LAST_TEST = 15,
	OP_MOVE = 18,
	OP_GET_UPVALUE = 45,
	OP_NEW_FUNCTION = 51,
	OP_GET_GLOBAL = 54,
	OP_GET_INDEX = 56,
	OP_GET_FIELD = 57,
	OP_GET_RAW = 59,
	OP_CALL_MULTIPLE = 65,
	OP_CALL = 66,
	OP_CALL_ITERATOR = 69,
	OP_CALL_NEXT = 70,
	OP_FIRST_LOOP_END = 79,
	OP_LAST_LOOP_END = 84,
	OP_JUMP = 88,
};

/** Function headers, counted from the layout's opcode_function. */
enum { OP_LUA_HEADER_COUNT = 6, OP_C_HEADER_COUNT = 2 };

struct instruction {
	uint8_t op, a, c, b;
	/** Overlaps b and c. */
	uint16_t d;
};

/** In instructions, from the one after the jump. */
static inline int
instruction_jump(struct instruction jump)
{
	return jump.d - 0x8000;
}

static inline bool
instruction_is_call(struct instruction instruction)
{
	return instruction.op == OP_CALL ||
	       instruction.op == OP_CALL_MULTIPLE ||
	       instruction.op == OP_CALL_ITERATOR ||
	       instruction.op == OP_CALL_NEXT;
}

/** Whether the instruction puts a value in slot a. */
static inline bool
instruction_sets_a(struct instruction instruction)
{
	uint8_t op = instruction.op;
	return (op >= OP_MOVE && op <= OP_GET_UPVALUE) ||
	       (op >= OP_NEW_FUNCTION && op <= OP_GET_GLOBAL) ||
	       (op >= OP_GET_INDEX && op <= OP_GET_RAW) ||
	       instruction_is_call(instruction);
}
