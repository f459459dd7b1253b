/* The table of sites. Any thread; it allocates nothing. */
#include "sources/jit/sites.h"

/** Only the end of a loop's body is searched for its last line. */
enum { LINE_SCAN_MAX = 64 };

void
place_read(struct place *place, const struct vm *vm, uintptr_t proto,
	   uint32_t position)
{
	uint64_t function = proto_key(vm, proto, &(struct chunk_memo){0});
	if (place->function != function) {
		proto_origin(vm, proto, &place->origin);
		/* Stripped functions differ in nothing else. */
		if (place->origin.line_count == 0)
			place->origin.fingerprint =
				proto_fingerprint(vm, proto);
	}
	place->function = function;
	place->position = position;
	place->line = proto_line(vm, proto, position_pc(vm, proto, position));
}

void
site_extent(const struct vm *vm, uintptr_t proto, uint32_t position,
	    uint32_t *first, uint32_t *last)
{
	int64_t end = VM_GET(32, vm, proto, proto.code_size) - INT64_C(1);
	/* The test of a `for` jumps back; the head of another loop, out. */
	int64_t target = (int64_t)position +
			 instruction_jump(instruction_at(vm, proto, position));
	if (position == 0)
		target = end;
	*first = MAX(MIN(target + 1, position), 0);
	*last = MIN(MAX(target, position), MAX(end, 0));
}

static uint64_t
site_key(uint64_t function, uint32_t position, bool is_branch)
{
	return hash_mix(function, position * 2UL + is_branch) | 1;
}

static size_t
first_row(uint64_t key)
{
	return (key >> 1) % (SITE_COUNT / SITE_WAYS) * SITE_WAYS;
}

struct site *
site_find(struct site_table *table, uint64_t function, uint32_t position,
	  bool is_branch)
{
	uint64_t key = site_key(function, position, is_branch);
	for (size_t i = first_row(key); i < first_row(key) + SITE_WAYS; i++) {
		if (table->keys[i] == key) {
			table->rows[i].touched = ++table->clock;
			return &table->rows[i];
		}
	}
	return NULL;
}

/** A site that is given up will not be heard of again, so it stays longest. */
static uint64_t
worth_of(const struct site_table *table, size_t row)
{
	const struct site *site = &table->rows[row];
	if (table->keys[row] == 0)
		return 0;
	uint64_t rank = !site->has_failed             ? 1
			: site->state == JIT_ABORTING ? 2
						      : 3;
	return rank << 60 | site->touched;
}

/** A compiled loop has lost its jump, so it covers the rest like a branch. */
static void
cover_lines(struct site *site, const struct vm *vm, uintptr_t proto)
{
	const struct place *start = &site->start;
	site->first_line = start->line;
	site->last_line = start->origin.first_line + start->origin.line_count;
	uint8_t op = instruction_at(vm, proto, start->position).op;
	if (site->kind != SITE_LOOP || op == OP_COMPILED_FOR ||
	    op == OP_COMPILED_ITERATION || op == OP_COMPILED_LOOP)
		return;
	uint32_t first, last;
	site_extent(vm, proto, start->position, &first, &last);
	site->last_line = start->line;
	for (uint32_t back = 0; back < LINE_SCAN_MAX && first + back <= last;
	     back++) {
		uint32_t line = proto_line(vm, proto,
					   position_pc(vm, proto, last - back));
		site->last_line = MAX(site->last_line, line);
	}
}

struct site *
site_intern(struct site_table *table, const struct vm *vm, uintptr_t proto,
	    uint32_t position, bool is_branch)
{
	uint64_t function = proto_key(vm, proto, &(struct chunk_memo){0});
	struct site *site = site_find(table, function, position, is_branch);
	if (site != NULL) {
		/* It may have been compiled when it was first seen. */
		if (!site->has_failed)
			cover_lines(site, vm, proto);
		return site;
	}
	uint64_t key = site_key(function, position, is_branch);
	size_t row = first_row(key);
	for (size_t i = row + 1; i < first_row(key) + SITE_WAYS; i++) {
		if (worth_of(table, i) < worth_of(table, row))
			row = i;
	}
	site = &table->rows[row];
	table->evicted_count += table->keys[row] != 0 && site->has_failed;
	table->keys[row] = key;
	*site = (struct site){.kind = is_branch       ? SITE_BRANCH
				      : position == 0 ? SITE_FUNCTION
						      : SITE_LOOP,
			      .touched = ++table->clock};
	place_read(&site->start, vm, proto, position);
	cover_lines(site, vm, proto);
	return site;
}
