/*
 * The symbols of a sysprof file that is being read, and the functions that
 * they give in a profile. Any thread. Lack of memory fails the profile.
 */
#pragma once

#include "analysis/format/cursor.h"
#include "analysis/profile/profile.h"

struct sysprof_symbols {
	struct profile *profile;
	/** The file has ljprof's anchor, and follows its conventions. */
	bool is_own;
	struct table prototypes, hosts;
	/** The addresses of the first `sorted_count` host symbols. */
	uint64_t *sorted;
	uint32_t sorted_count;
	struct buffer name, file;
};

void
sysprof_symbols_create(struct sysprof_symbols *symbols,
		       struct profile *profile);

void
sysprof_symbols_destroy(struct sysprof_symbols *symbols);

/**
 * Reads what follows a symbol's tag; false for an unknown tag. The input must
 * outlive the symbols.
 */
bool
sysprof_symbols_read(struct sysprof_symbols *symbols, unsigned tag,
		     struct cursor *input);

/** The id in the profile of the function for a prototype. */
uint32_t
sysprof_symbols_lua(struct sysprof_symbols *symbols, uint64_t prototype,
		    uint32_t first_line);

/** The id in the profile of the function at a host address. */
uint32_t
sysprof_symbols_host(struct sysprof_symbols *symbols, uint64_t address);
