/* Grows, prunes and names the tree of paths. In a copy of the process. */
#include "sources/retained/paths.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "reading/vm/chunk_name.h"

enum {
	DEPTH_MAX = 32,
	WIDTH_MAX = 4096,
	/** A list or a tree shows this many links, and the rest in the last. */
	REPEATS_MAX = 2,
	BYTES_MIN = 256,
};

struct known_step {
	struct step step;
	uint32_t path;
};

bool
paths_create(struct paths *paths, struct budget *budget)
{
	*paths = (struct paths){
		TABLE_OF(struct step, struct known_step),
		budget_new(budget, PATHS_MAX * sizeof(struct node)), 1};
	paths->steps.budget = budget;
	return paths->all != NULL;
}

void
paths_clear(struct paths *paths)
{
	table_clear(&paths->steps);
	paths->all[0] = (struct node){0};
	paths->count = 1;
}

/** The path on which this step has been taken often enough already, or 0. */
static uint32_t
find_repeat(const struct paths *paths, struct step step)
{
	uint32_t latest = 0, count = 0;
	for (uint32_t id = step.from; id != 0 && step.kind != STEP_WORD;
	     id = paths->all[id].step.from) {
		struct step taken = paths->all[id].step;
		taken.from = step.from;
		if (memcmp(&taken, &step, sizeof(step)) == 0 && count++ == 0)
			latest = id;
	}
	return count >= REPEATS_MAX ? latest : 0;
}

static uint32_t
add_step(struct paths *paths, struct step step)
{
	struct node *from = &paths->all[step.from];
	uint32_t known = from->depth < DEPTH_MAX && paths->count < PATHS_MAX
				 ? table_intern(&paths->steps, &step)
				 : 0;
	if (known == 0)
		return step.from;
	from->width++;
	uint32_t path = find_repeat(paths, step);
	if (path == 0) {
		path = paths->count++;
		paths->all[path] =
			(struct node){step, .depth = from->depth + 1};
	}
	((struct known_step *)table_row(&paths->steps, known))->path = path;
	return path;
}

uint32_t
paths_take(struct paths *paths, struct step step)
{
	uint32_t known = table_find(&paths->steps, &step);
	if (known != 0)
		return ((struct known_step *)table_row(&paths->steps, known))
			->path;
	if (step.kind != STEP_WORD && paths->all[step.from].width >= WIDTH_MAX)
		return paths_take(paths, step_word(step.from, ANY_KEY));
	return add_step(paths, step);
}

/** The least total that leaves few enough paths. */
static uint64_t
choose_floor(struct paths *paths)
{
	for (uint32_t id = paths->count - 1; id > 0; id--) {
		struct node *path = &paths->all[id];
		for (int type = 0; type < HELD_TYPES; type++)
			path->total += path->held.bytes[type];
		paths->all[path->step.from].total += path->total;
	}
	for (uint64_t floor = BYTES_MIN;; floor *= 2) {
		uint32_t count = 0;
		for (uint32_t id = 1; id < paths->count; id++)
			count += paths->all[id].total >= floor ||
				 paths->all[id].step.from == 0;
		if (count <= PATH_ROWS_MAX)
			return floor;
	}
}

static void
read_place(const struct vm *vm, uintptr_t proto, struct path_row *row)
{
	struct function_origin origin;
	char file[LUA_FILE_MAX];
	proto_origin(vm, proto, &origin);
	lua_chunk_label(file, origin.chunk);
	size_t length = strlen(file), kept = MIN(length, sizeof(row->file) - 1);
	memcpy(row->file, file + length - kept, kept + 1);
	row->line =
		origin.first_line != LINE_OF_BUILTIN ? origin.first_line : 0;
}

static void
name_row(const struct paths *paths, const struct vm *vm,
	 const struct node *path, struct path_row *row)
{
	static const char *const leads[] = {[STEP_UPVALUE] = "upvalue",
					    [STEP_LOCAL] = "local",
					    [STEP_FUNCTION] = "function at",
					    [STEP_COROUTINE] = "coroutine in"};
	struct step step = path->step;
	const struct node *from = &paths->all[step.from];
	char name[sizeof(row->name) / 2], module[sizeof(name)];
	peek_string(vm->mode, name, step.name, sizeof(name));
	row->holder = from->row;
	if (step.proto != 0) {
		read_place(vm, step.proto, row);
		if (step.kind >= STEP_FUNCTION)
			snprintf(name, sizeof(name), "%.44s:%u",
				 text_basename(row->file), row->line);
		snprintf(row->name, sizeof(row->name), "%s %s",
			 leads[step.kind], name[0] != '\0' ? name : "?");
	} else if (step.kind != STEP_WORD && from->step.kind == STEP_MODULE) {
		peek_string(vm->mode, module, from->step.name, sizeof(module));
		snprintf(row->name, sizeof(row->name), "%s.%s", module, name);
		row->holder = 0;
	} else {
		snprintf(row->name, sizeof(row->name), "%s", name);
	}
}

void
paths_write_rows(struct paths *paths, const struct vm *vm,
		 struct path_rows *rows)
{
	uint64_t floor = choose_floor(paths);
	for (uint32_t id = 1; id < paths->count; id++) {
		struct node *path = &paths->all[id];
		path->row = paths->all[path->step.from].row;
		if (path->total >= floor || path->step.from == 0) {
			name_row(paths, vm, path, &rows->rows[rows->count]);
			path->row = ++rows->count;
		}
		struct held *held = &rows->rows[path->row - 1].held;
		for (int type = 0; type < HELD_TYPES; type++) {
			held->bytes[type] += path->held.bytes[type];
			held->objects[type] += path->held.objects[type];
		}
	}
}
