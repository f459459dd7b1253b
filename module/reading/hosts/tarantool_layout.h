/* Where Tarantool keeps things, as its probe has found. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** A cord has the heads of its lists within this many bytes. */
enum { FIBER_SIZE_MAX = 768, CORD_LISTS_MAX = 512 };

/** Where an `rlist` has its two pointers. */
enum { LIST_PREVIOUS = 0, LIST_NEXT = 8 };

struct tarantool_layout {
	/** The VM's thread. It begins with a pointer to the running fiber. */
	uintptr_t cord;
	/** The head of the list of live fibers, newest first; or 0. */
	uintptr_t alive;
	/** The program's own code. */
	uintptr_t code_start, code_end;
	/** The VM's table `_G`. */
	uintptr_t globals;
	/** Offsets in a fiber, which begins with its saved stack pointer. */
	struct {
		uint16_t switches, id, link, function, name;
		uint8_t id_size;
		bool is_name_inline;
	} fiber;
};

/** What differs between the threads that have a VM. Never freed. */
struct tarantool_thread {
	struct tarantool_thread *next;
	/** The VM's `global`, set last; 0 while the entry is free. */
	_Atomic uintptr_t owner;
	/** As above. Zeroes on a thread that is not Tarantool's. */
	uintptr_t cord, alive, globals;
};

extern struct tarantool_thread *_Atomic tarantool_threads;

/** The entry of the VM with that `global`, or NULL. */
struct tarantool_thread *
tarantool_thread_find(uintptr_t global);

/** A copy of it, or else of what the layout says. */
struct tarantool_thread
tarantool_thread_of(uintptr_t global);

/** Filled by the probe, before `current_host` is set. */
extern struct tarantool_layout tarantool_layout;
