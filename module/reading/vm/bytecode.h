/* The parts of LuaJIT 2.1's bytecode that we read. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum opcode {
	OP_LAST_TEST = 15,
	OP_MOVE = 18,
	OP_LENGTH = 21,
	OP_FIRST_ARITHMETIC = 22,
	OP_POWER = 37,
	OP_CONCATENATE = 38,
	OP_GET_UPVALUE = 45,
	OP_CLOSE_UPVALUES = 50,
	OP_NEW_FUNCTION = 51,
	OP_NEW_TABLE = 52,
	OP_COPY_TABLE = 53,
	OP_GET_GLOBAL = 54,
	OP_SET_GLOBAL = 55,
	OP_GET_INDEX = 56,
	OP_GET_FIELD = 57,
	OP_GET_RAW = 59,
	OP_FIRST_SET = 60,
	OP_LAST_SET = 64,
	OP_CALL_MULTIPLE = 65,
	OP_CALL = 66,
	OP_TAIL_CALL_MULTIPLE = 67,
	OP_TAIL_CALL = 68,
	OP_CALL_ITERATOR = 69,
	OP_CALL_NEXT = 70,
	OP_CHECK_NEXT = 72,
	OP_FIRST_RETURN = 73,
	OP_LAST_RETURN = 76,
	OP_FIRST_LOOP_END = 79,
	OP_COMPILED_FOR = 81,
	OP_COMPILED_ITERATION = 84,
	OP_LAST_LOOP_END = 84,
	OP_COMPILED_LOOP = 87,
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

static inline bool
instruction_is_tail_call(struct instruction instruction)
{
	return instruction.op == OP_TAIL_CALL ||
	       instruction.op == OP_TAIL_CALL_MULTIPLE;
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
