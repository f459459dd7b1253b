/*
 * Keeps the profiles of the process under one memory cap. Stacks are interned
 * as a tree of raw frames; names are added later, off the path of the samples.
 *
 * The lock guards every field, and is held by the caller of each function here.
 * The application's thread takes it too, so nobody holds it for long: a loop
 * calls store_pause(), and eviction borrows the rows and works on them
 * unlocked. Only the worker renumbers rows, and never during an export.
 */
#pragma once

#include "base/os/lock.h"
#include "session/store/window.h"
#include "session/symbols/symbols.h"

/** A Lua function or a loaded object, by the key of its record. */
struct store_definition {
	uint64_t key;
	/** A struct function_origin or object_identity, cut after its NUL. */
	uint32_t body_offset, body_size;
	/** When each source last sent it. */
	uint32_t epochs[SOURCE_COUNT];
	/** The rest is for functions. An empty name is not known yet. */
	bool is_function, needs_name, is_name_final;
	/** Its name, file and line would not tell it from another. */
	bool needs_fingerprint;
	char name[FUNCTION_NAME_MAX];
	char caller_name[FUNCTION_NAME_MAX];
};

/** The key of a FRAME_BLOCKED that stands before another request's function. */
enum { BLOCKED_BY_ANOTHER = 1 };

struct store_frame {
	struct record_frame raw;
	/** Of a native frame, once it is named. */
	struct symbol *symbol;
};

/** A set of labels: one of them, and the set of the rest, with a lower id. */
struct store_label {
	uint32_t rest, pair;
};

enum { LATEST_PATH_MAX = 256 };

/** The stack last interned, outermost first. The next mostly begins alike. */
struct latest_path {
	uint32_t depth;
	struct record_frame frames[LATEST_PATH_MAX];
	uint32_t stacks[LATEST_PATH_MAX];
};

/** Of all samples of the process, each once, whichever windows have had it. */
struct store_totals {
	/** The time of the VM's thread, by state. */
	uint64_t ns[SAMPLE_STATE_COUNT];
	uint64_t samples, dropped, slow_requests;
};

struct store {
	struct lock lock;
	_Atomic uint32_t waiter_count;
	/** Eviction has the tables and all rows; nothing is collected. */
	_Atomic uint32_t is_lent;
	/** How many exports rely on the ids as they are. */
	int export_count;
	struct budget budget;
	/** `stacks` holds struct profile_stack. */
	struct table definitions, frames, stacks, labels;
	/** The bodies of the definitions, in their order. */
	struct {
		char *bytes;
		size_t size, capacity;
	} bodies;
	struct latest_path latest_path;
	/** Each is NULL until its source has run. */
	struct channel *channels[SOURCE_COUNT];
	uint32_t epochs[SOURCE_COUNT];
	/** When the VM's thread was last sampled, running or not. */
	int64_t thread_seen_ns;
	/** When the threads were last listed on request, and at all. */
	_Atomic int64_t threads_asked_ns, threads_listed_ns;
	/** When the host's values may next be recycled. */
	int64_t recycle_after;
	/** Oldest first. */
	struct window *windows;
	uint32_t latest_id;
	struct store_totals totals;
	/** The latest profile of that kind has had to make room. */
	bool has_lost_latest[KIND_COUNT];
	/** The latest id of a group of processes, or NULL. */
	_Atomic uint32_t *shared_id;
	/** The frames up to this one have been named. */
	uint32_t named_frame_count;
	bool has_unnamed_functions, is_naming;
	/** The errno value of a lack that has left names provisional, or 0. */
	int symbol_shortage;
	/** A window or an epoch has gone since the last sweep. */
	bool has_garbage;
	/** How many rows those windows had. */
	uint64_t garbage_rows;
	size_t swept_size;
	/** Below this, the history is not what fills the store. */
	size_t history_floor;
	/** Guards the symbolizer, in place of the store's lock. */
	struct lock files_lock;
	struct symbolizer *_Atomic symbolizer;
	/** An export needs the room of its files. */
	_Atomic bool are_files_unwanted;
};

void
store_create(struct store *store, size_t memory_cap);

void
store_lock(struct store *store);

void
store_unlock(struct store *store);

/** Lets those who wait for the lock have it first. */
void
store_pause(struct store *store);

/** Lets go of the lock for as long as eviction has the rows. */
void
store_await_rows(struct store *store);

/**
 * Takes over a new window, which gets the samples recorded from now
 * on. Without a free id, it gets the next one.
 */
void
store_add_window(struct store *store, struct window *window);

/** A window that has been reopened gets the samples from now on. */
void
store_feed_window(struct store *store, struct window *window);

/* These two take the lock themselves, after reading /proc. */

/** Before a window opens, and before a thread that matters ends. */
void
store_list_threads(struct store *store);

/** In upkeep: lists them again, ever more seldom. */
void
store_follow_threads(struct store *store);

struct window *
store_find_window(const struct store *store, uint32_t id);

struct window *
store_latest_window(const struct store *store, enum profile_kind kind);

/** The oldest of the kind that runs, be it private. Or NULL. */
struct window *
store_running_window(const struct store *store, enum profile_kind kind);

void
store_remove_window(struct store *store, struct window *window);

static inline struct store_definition *
store_definition(const struct store *store, uint64_t key)
{
	uint32_t id = table_find(&store->definitions, &key);
	return id != 0 ? table_row(&store->definitions, id) : NULL;
}

/** Valid while the lock is held. */
static inline const void *
store_body(const struct store *store, const struct store_definition *definition)
{
	return store->bodies.bytes + definition->body_offset;
}

static inline bool
frame_has_definition(const struct record_frame *frame)
{
	return frame->kind == FRAME_LUA || frame->kind == FRAME_NATIVE;
}
