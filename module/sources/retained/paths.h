/*
 * The tree of paths by which objects are held, bounded in depth and width.
 * Built in a copy of the process, and handed back as rows with names.
 */
#pragma once

#include "base/table.h"
#include "reading/vm/layout.h"

enum step_kind {
	/** A name of our own, such as `registry` or `[*]`. */
	STEP_WORD,
	STEP_MODULE,
	STEP_FIELD,
	STEP_UPVALUE,
	STEP_LOCAL,
	STEP_FUNCTION,
	STEP_COROUTINE,
};

/** From one path to a longer one. */
struct step {
	/** 0 for a root. */
	uint32_t from;
	uint32_t kind;
	/** The address of a C string, or 0. */
	uintptr_t name;
	/** The function whose variable it is, or 0. */
	uintptr_t proto;
};

#define ANY_KEY "[*]"

static inline struct step
step_word(uint32_t from, const char *word)
{
	return (struct step){from, STEP_WORD, (uintptr_t)word, 0};
}

/** Figures are kept by enum vm_type. Upvalues count as functions. */
enum {
	HELD_FIRST = VM_STRING,
	/** What the VM needs besides objects. */
	HELD_INTERNAL = VM_UPVALUE,
	HELD_TYPES = VM_USERDATA - HELD_FIRST + 1,
	PATHS_MAX = 1 << 18,
	PATH_ROWS_MAX = 8192,
};

struct held {
	uint64_t bytes[HELD_TYPES];
	uint32_t objects[HELD_TYPES];
};

struct node {
	struct step step;
	struct held held;
	/** With the longer paths, once the walk is over. */
	uint64_t total;
	uint32_t row;
	uint16_t depth, width;
};

struct paths {
	/** By step, the path that it leads to. */
	struct table steps;
	/** PATHS_MAX of them. The first is the empty path. */
	struct node *all;
	uint32_t count;
};

struct path_row {
	/** The number of an earlier row, from 1; or 0. */
	uint32_t holder;
	uint32_t line;
	char name[112], file[160];
	struct held held;
};

struct path_rows {
	uint32_t count;
	struct path_row rows[PATH_ROWS_MAX];
};

/** False for no memory. */
bool
paths_create(struct paths *paths, struct budget *budget);

/** Leaves only the empty path. */
void
paths_clear(struct paths *paths);

/** Past a bound, the path may be a shorter one. */
uint32_t
paths_take(struct paths *paths, struct step step);

static inline void
paths_hold(struct paths *paths, uint32_t path, int type, uint64_t bytes)
{
	paths->all[path].held.bytes[type - HELD_FIRST] += bytes;
	paths->all[path].held.objects[type - HELD_FIRST]++;
}

/** Ends the tree. The smallest paths go into their holders, until it fits. */
void
paths_write_rows(struct paths *paths, const struct vm *vm,
		 struct path_rows *rows);
