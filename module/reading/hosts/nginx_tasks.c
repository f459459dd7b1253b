/*
 * Lists the entry threads and light threads of nginx. Signal-safe. A read may
 * be a system call, so each structure is read in one piece.
 */
#include <stddef.h>
#include <string.h>

#include "base/util.h"
#include "reading/hosts/nginx.h"
#include "reading/hosts/nginx_layout.h"

enum {

	OBJECT_BYTES = 256,
	SCAN_BYTES = 40 * NODE_SIZE,
	/* Of one request's coroutines, so many are searched. */
	RECORDS_MAX = 256,
	NESTING_MAX = 16,
};

/** A record's status. One that waits for an event counts as running. */
enum { RECORD_RUNNING = 0, RECORD_RESUMING = 2 };

/** The words of a cursor. */
enum { CURSOR_NODES, CURSOR_NODE, CURSOR_SLOT };

_Atomic uintptr_t nginx_anchors;

/** The first coroutine among values from `*next` on, which it moves; or 0. */
static uintptr_t
scan_values(const struct vm *vm, uintptr_t values, size_t stride,
	    uint64_t count, uintptr_t *next)
{
	char bytes[SCAN_BYTES];
	while (*next < count) {
		size_t size = MIN((count - *next) * stride, sizeof(bytes));
		if (!peek_bytes(vm->mode, bytes, values + *next * stride, size))
			break;
		for (size_t at = 0; at < size; at += stride) {
			++*next;
			uintptr_t coroutine = vm_value_object(
				vm, field_at(bytes, at, VM_SLOT), VM_COROUTINE);
			if (coroutine != 0)
				return coroutine;
		}
	}
	return 0;
}

/** The table only grows, and its values then move from nodes to the array. */
uintptr_t
nginx_next_task(const struct vm *vm, struct task_cursor *cursor)
{
	const struct vm_shape *shape = &vm->layout.shape;
	char table[OBJECT_BYTES];
	if (!peek_bytes(vm->mode, table, nginx_anchors,
			shape->table.mask + sizeof(uint32_t)) ||
	    table[shape->type] != VM_TABLE)
		return 0;
	uintptr_t nodes = field_at(table, shape->table.nodes, shape->reference);
	if (cursor->words[CURSOR_NODES] != nodes &&
	    cursor->words[CURSOR_SLOT] == 0)
		*cursor = (struct task_cursor){{[CURSOR_NODES] = nodes}};
	uintptr_t key = 0;
	if (cursor->words[CURSOR_SLOT] == 0)
		key = scan_values(
			vm, nodes, NODE_SIZE,
			field_at(table, shape->table.mask, sizeof(uint32_t)) +
				1,
			&cursor->words[CURSOR_NODE]);
	if (key != 0)
		return key;
	/* The array is two references before the metatable, and its size just
	 * before the mask. */
	return scan_values(
		vm,
		field_at(table, shape->table.metatable - 2UL * shape->reference,
			 shape->reference),
		VM_SLOT,
		field_at(table, shape->table.mask - sizeof(uint32_t),
			 sizeof(uint32_t)),
		&cursor->words[CURSOR_SLOT]);
}

struct coroutine {
	uintptr_t request, record, stack, base;
	bool has_yielded, is_running;
};

static struct coroutine
coroutine_read(const struct vm *vm, uintptr_t address)
{
	const struct vm_layout *layout = &vm->layout;
	const struct vm_shape *shape = &layout->shape;
	char bytes[OBJECT_BYTES + sizeof(uintptr_t)];
	peek_bytes(vm->mode, bytes, address,
		   MAX(layout->coroutine_request, layout->coroutine_host_data) +
			   sizeof(uintptr_t));
	if (bytes[shape->type] != VM_COROUTINE)
		return (struct coroutine){0};
	return (struct coroutine){
		.request = field_at(bytes, layout->coroutine_request,
				    sizeof(uintptr_t)),
		.record = field_at(bytes, layout->coroutine_host_data,
				   sizeof(uintptr_t)),
		.stack = field_at(bytes, shape->coroutine.stack,
				  shape->reference),
		.base = field_at(bytes, shape->coroutine.base,
				 sizeof(uintptr_t)),
		.has_yielded = bytes[shape->type + 2] == STATUS_YIELD,
		.is_running = field_at(bytes, shape->coroutine.c_frame,
				       sizeof(uintptr_t)) != 0};
}

struct record {
	uintptr_t address, coroutine, parent;
	/** It is an entry thread or a light thread that has not ended. */
	bool is_anchored;
	/** It has begun, and has neither ended nor yielded to its resumer. */
	bool is_under_way;
	bool is_resuming;
	/** For a socket, a timer or the like; not a thread or subrequest. */
	bool awaits_event;
	/** If it is an entry thread's, the context that it is part of. */
	struct nginx_context_head context;
};

static struct record
record_read(const struct vm *vm, uintptr_t address)
{
	struct record record = {.address = address};
	char copy[sizeof(record.context) + NGINX_RECORD_REACH];
	const char *bytes = copy + sizeof(record.context);
	if (!peek_bytes(vm->mode, copy, address - sizeof(record.context),
			sizeof(record.context) + nginx_layout.record_size))
		return record;
	memcpy(&record.context, copy, sizeof(record.context));
	record.coroutine =
		field_at(bytes, offsetof(struct nginx_record_head, coroutine),
			 sizeof(uintptr_t));
	record.parent =
		field_at(bytes, offsetof(struct nginx_record_head, parent),
			 sizeof(uintptr_t));
	record.is_anchored =
		(int32_t)field_at(bytes, nginx_layout.reference,
				  sizeof(int32_t)) != NGINX_NO_REFERENCE;
	/* Three bits, after one flag. */
	uint64_t status =
		field_at(bytes, nginx_layout.reference + sizeof(int32_t), 1) >>
			1 &
		7;
	record.is_resuming = status == RECORD_RESUMING;
	record.is_under_way = record.coroutine != 0 &&
			      (record.is_resuming || status == RECORD_RUNNING);
	record.awaits_event =
		field_at(bytes, nginx_layout.cleanup, sizeof(uintptr_t)) != 0;
	return record;
}

/** Goes through a request's records but for the entry thread's. */
struct record_cursor {
	struct nginx_list_part part;
	uintptr_t last_part;
	int count;
};

static struct record_cursor
records_of(const struct vm *vm, uintptr_t context)
{
	struct nginx_list list;
	peek_bytes(
		vm->mode, &list,
		peek64(vm->mode,
		       context + offsetof(struct nginx_context_head, records)),
		sizeof(list));
	return (struct record_cursor){list.first, list.last, 0};
}

static bool
records_next(const struct vm *vm, struct record_cursor *cursor,
	     struct record *record)
{
	struct nginx_list_part *part = &cursor->part;
	if (part->count == 0)
		peek_bytes(vm->mode, part, part->next, sizeof(*part));
	if (part->count == 0 || ++cursor->count > RECORDS_MAX)
		return false;
	*record = record_read(vm, part->items);
	part->items += nginx_layout.record_size;
	part->count--;
	return true;
}

/** Replaces a record by that of the coroutine that it has resumed. */
static bool
find_resumed(const struct vm *vm, uintptr_t context, struct record *record)
{
	struct record_cursor all = records_of(vm, context),
			     latest = {.part.next = all.last_part};
	struct record child;
	while (records_next(vm, &latest, &child) ||
	       records_next(vm, &all, &child)) {
		if (child.parent == record->address && child.is_under_way &&
		    !child.is_anchored) {
			*record = child;
			return true;
		}
	}
	return false;
}

/**
 * The record of the thread that stands for a request, or 0: the first that
 * waits for something other than the request's own threads, or else the first.
 */
static uintptr_t
find_leader(const struct vm *vm, uintptr_t context)
{
	struct record_cursor cursor = records_of(vm, context);
	struct record record =
		record_read(vm, context + sizeof(struct nginx_context_head));
	uintptr_t first = 0;
	do {
		if (!record.is_anchored || !record.is_under_way)
			continue;
		if (record.awaits_event || record.is_resuming)
			return record.address;
		first = first != 0 ? first : record.address;
	} while (records_next(vm, &cursor, &record));
	return first;
}

static bool
is_on_thread(const struct vm *vm, const struct nginx_request *request)
{
	struct coroutine current = coroutine_read(
		vm,
		vm_reference(vm, vm->global + vm->layout.current_coroutine));
	return current.is_running &&
	       peek64(vm->mode,
		      current.request + offsetof(struct nginx_request_head,
						 connection)) ==
		       request->owner.connection;
}

/** Whether the elapsed time of its request is this thread's to count. */
static bool
is_leader(const struct vm *vm, const struct nginx_request *request,
	  const struct record *record)
{
	uintptr_t main = peek64(vm->mode, request->address + nginx_layout.main);
	if (main == request->address) {
		bool is_alone = record->parent == 0 &&
				record->context.request == main &&
				record->context.records == 0;
		if (is_alone && record->awaits_event)
			return true;
	} else {
		/* Such as that of auth_request, whose parent runs no Lua
		 * meanwhile. */
		struct nginx_request parent;
		if (!request->is_active ||
		    !nginx_request_read(vm, main, &parent) ||
		    find_leader(vm, nginx_context(vm, &parent)) != 0)
			return false;
	}
	return find_leader(vm, nginx_context(vm, request)) == record->address &&
	       !is_on_thread(vm, request);
}

bool
nginx_look(const struct vm *vm, uintptr_t key, struct task *task)
{
	struct coroutine coroutine = coroutine_read(vm, key);
	if (!coroutine.has_yielded)
		return false;
	struct record record = record_read(vm, coroutine.record);
	struct nginx_request request;
	if (record.coroutine != key || !record.is_anchored ||
	    !record.is_under_way ||
	    !nginx_request_read(vm, coroutine.request, &request))
		return false;
	*task = (struct task){
		.key = key,
		.version = hash_mix(
			request.owner.serial,
			stack_version(vm, coroutine.stack, coroutine.base)),
		.is_background = request.is_fake,
		.is_redundant =
			!request.is_fake && !is_leader(vm, &request, &record),
		.coroutine = key,
		.connection = request.owner.connection};
	for (int i = 0; i < NESTING_MAX && record.is_resuming &&
			find_resumed(vm, nginx_context(vm, &request), &record);
	     i++) {
		coroutine = coroutine_read(vm, record.coroutine);
		if (!coroutine.has_yielded)
			return false;
		task->coroutine = record.coroutine;
		task->version = hash_mix(
			task->version,
			stack_version(vm, coroutine.stack, coroutine.base));
	}
	return true;
}
