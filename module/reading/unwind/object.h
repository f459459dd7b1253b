/*
 * Finds the loaded program or library that holds an address. Signal-safe: it
 * peeks at the loader's list and at ELF headers, and never calls the loader.
 */
#pragma once

#include "reading/signal/peek.h"

enum { BUILD_ID_MAX = 32, OBJECT_PATH_MAX = 1024, OBJECT_CACHE_SIZE = 128 };

/** How many leading bytes of code stand in for a missing build id. */
enum { OBJECT_DIGEST_BYTES = 4096 };

/** Ends a walk of the loader's list, which may be changing under us. */
enum { OBJECT_COUNT_MAX = 8192 };

enum object_role { OBJECT_LIBRARY, OBJECT_PROGRAM, OBJECT_VDSO };

/** What is needed to find an object's file, even after it is unloaded. */
struct object_identity {
	/** Set only where there is no build id. */
	uint64_t code_digest;
	uint8_t role;
	uint8_t build_id_size;
	uint8_t build_id[BUILD_ID_MAX];
	/** Last, so that a copy may stop at its NUL. */
	char path[OBJECT_PATH_MAX];
};

struct object {
	/** The same for the same file, wherever it is loaded. */
	uint64_t key;
	/** Added to the file's addresses by the loader. */
	uintptr_t bias;
	uintptr_t code_start, code_end;
	/** The .eh_frame_hdr section, or 0. */
	uintptr_t frame_index;
	/** The loader's entry and the build id, to notice an unloading. */
	uintptr_t link, build_id_address;
	uint32_t checked_in_round;
	struct object_identity identity;
};

/** Where the search for a process's objects starts. */
struct program {
	uintptr_t link, segments, segment_count, vdso;
	char path[OBJECT_PATH_MAX];
};

/** Not signal-safe. A pid of 0 is this process. */
void
program_read_path(struct program *program, pid_t pid);

/** All zeroes is an empty cache. */
struct object_cache {
	/** Advance it before each walk: libraries may have come and gone. */
	uint32_t round;
	uint32_t count, next_victim;
	struct object *latest;
	/** Apart from the entries, so that a search takes few cache lines. */
	struct {
		uintptr_t start, end;
	} ranges[OBJECT_CACHE_SIZE];
	struct object entries[OBJECT_CACHE_SIZE];
};

/** NULL unless `address` is in the code of a loaded object. */
const struct object *
object_find(struct object_cache *cache, enum peek_mode mode, uintptr_t address);

/**
 * Reads the object that the loader lists after `object`, or the first one if
 * `object` is zeroed. Returns false at the end.
 */
bool
object_next(struct object *object, enum peek_mode mode);

/** The digest of a file's first executable segment. */
uint64_t
object_digest(enum peek_mode mode, uintptr_t code, size_t segment_size);

/** Whether two identities are of one build under one path. */
bool
object_identity_equals(const struct object_identity *a,
		       const struct object_identity *b);
