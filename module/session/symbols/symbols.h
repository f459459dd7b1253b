/*
 * Names native addresses from ELF and DWARF files. It allocates and reads
 * files, so it never runs in a signal handler. One thread at a time may use a
 * symbolizer; separate ones are independent.
 */
#pragma once

#include "reading/unwind/object.h"

struct symbol_frame {
	/** Demangled, or `libfoo.so+0x1a40` at the function's start. */
	const char *name;
	/** Empty if it is not known. */
	const char *file;
	/** Of the address and of the function's definition, or 0. */
	uint32_t line, first_line;
};

/** One allocation, with the strings inside; release it with memory_free(). */
struct symbol {
	size_t size;
	uint32_t frame_count;
	/** The errno value of a lack that makes it provisional, or 0. */
	int shortage;
	/** The function first, then what is inlined in it, outermost first. */
	struct symbol_frame frames[];
};

/** Holds the files that have been opened so far, and their indexes. */
struct symbolizer;

/** NULL when out of memory. */
struct symbolizer *
symbolizer_new(void);

/** Closes every file. Takes NULL. */
void
symbolizer_delete(struct symbolizer *symbolizer);

/**
 * `address` and `function_start`, which comes from the unwind entry and may be
 * 0, are the file's own addresses. The object may be unloaded by now. Always
 * gives at least one frame; NULL only when out of memory.
 */
struct symbol *
symbolizer_resolve(struct symbolizer *symbolizer,
		   const struct object_identity *object, uint32_t address,
		   uint32_t function_start);

/** Tries again what found no memory, and frees indexes now and then. */
void
symbolizer_begin_pass(struct symbolizer *symbolizer);
