/* Describes traces in perf's terms. The VM's thread. */
#include "sources/jitdump/records.h"

#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "reading/vm/trace.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_VERSION = 1,
	RECORD_CODE_LOAD = 0,
	RECORD_DEBUG_INFO = 2
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time_ns, flags;
};

struct record_start {
	uint32_t type, size;
	/** On the clock of `perf record -k mono`. */
	uint64_t time_ns;
};

/** The name and the code follow. */
struct code_load {
	struct record_start start;
	uint32_t pid, thread;
	uint64_t mapped_at, address, code_size, index;
};

/** The lines follow. */
struct debug_info {
	struct record_start start;
	uint64_t address, line_count;
};

/** The file's name follows. */
struct debug_line {
	uint64_t address;
	uint32_t line, discriminator;
};

/** Where the code for a place in the bytecode begins. */
struct place {
	uintptr_t code, pc;
};

void
jitdump_put_header(struct buffer *out)
{
	struct file_header header = {.magic = JITDUMP_MAGIC,
				     .version = JITDUMP_VERSION,
				     .size = sizeof(header),
				     .machine = ARCH_ELF_MACHINE,
				     .pid = getpid(),
				     .time_ns = clock_ns(CLOCK_MONOTONIC)};
	buffer_append(out, &header, sizeof(header));
}

static void
put_string(struct buffer *out, const char *text)
{
	text_append_clean(out, text, strlen(text));
	buffer_putc(out, '\0');
}

/** `record` is the start of what has been appended since `offset`. */
static void
finish_record(struct buffer *out, size_t offset, struct record_start *record,
	      size_t size)
{
	record->size = out->size - offset;
	record->time_ns = clock_ns(CLOCK_MONOTONIC);
	if (!out->failed)
		memcpy(out->data + offset, record, size);
}

/** Appends a struct place for each snapshot, last first. */
static void
find_places(struct buffer *places, const struct vm *vm, uintptr_t trace)
{
	uintptr_t code = VM_GET(64, vm, trace, trace.code);
	struct snapshot snapshot = {
		.code = code + VM_GET(32, vm, trace, trace.code_size)};
	while (snapshot.code > code &&
	       snapshot_at(vm, trace, snapshot.code - 1, &snapshot))
		buffer_append(places,
			      &(struct place){snapshot.code, snapshot.pc},
			      sizeof(struct place));
}

/** False for code that has no line. */
static bool
put_line(struct buffer *out, const struct vm *vm, struct place place)
{
	uintptr_t proto = proto_at(vm, place.pc);
	struct debug_line line = {
		.address = place.code,
		.line = proto != 0 ? proto_line(vm, proto, place.pc) : 0};
	if (line.line == 0)
		return false;
	struct function_origin origin;
	struct lua_label label;
	proto_origin(vm, proto, &origin);
	lua_label_init(&label, &origin, "");
	buffer_append(out, &line, sizeof(line));
	put_string(out, label.file);
	return true;
}

static void
put_lines(struct buffer *out, const struct vm *vm, uintptr_t trace)
{
	struct buffer found = {0};
	find_places(&found, vm, trace);
	const struct place *places = (const void *)found.data;
	struct debug_info info = {.start.type = RECORD_DEBUG_INFO,
				  .address = VM_GET(64, vm, trace, trace.code)};
	size_t offset = out->size;
	buffer_extend(out, sizeof(info));
	for (size_t i = found.size / sizeof(*places); i-- > 0;)
		info.line_count += put_line(out, vm, places[i]);
	if (info.line_count > 0) {
		/*
		 * perf ends its table at the last entry, so one has to mark the
		 * end.
		 */
		info.line_count += put_line(
			out, vm,
			(struct place){info.address + VM_GET(32, vm, trace,
							     trace.code_size),
				       places[0].pc});
		finish_record(out, offset, &info.start, sizeof(info));
	} else {
		buffer_truncate(out, offset);
	}
	out->failed |= found.failed;
	buffer_destroy(&found);
}

/** After the function in which it begins. */
static void
name_trace(struct buffer *name, const struct vm *vm, uint32_t number,
	   struct source_cache *sources)
{
	uintptr_t pc = VM_REF(vm, trace_by_number(vm, number), trace.start_pc);
	uintptr_t proto = proto_at(vm, pc + VM_INSTRUCTION);
	if (proto != 0) {
		struct function_origin origin;
		struct lua_label label;
		char function[FUNCTION_NAME_MAX];
		proto_origin(vm, proto, &origin);
		lua_label_init(
			&label, &origin,
			lua_name_from_source(sources, &origin, "", function)
				? function
				: "");
		text_append_clean(name, label.name, strlen(label.name));
		buffer_puts(name, " (");
		text_append_clean(name, label.file, strlen(label.file));
		buffer_printf(name, ":%u) ", label.first_line);
	}
	buffer_printf(name, "[trace %u]", number);
}

void
jitdump_put_trace(struct trace_records *out, const struct vm *vm,
		  uint32_t number, uint64_t index, struct source_cache *sources)
{
	uintptr_t trace = trace_by_number(vm, number);
	struct code_load load = {.start.type = RECORD_CODE_LOAD,
				 .pid = getpid(),
				 .thread = syscall(SYS_gettid),
				 .address = VM_GET(64, vm, trace, trace.code),
				 .code_size =
					 VM_GET(32, vm, trace, trace.code_size),
				 .index = index};
	if (trace == 0 || load.code_size == 0)
		return;
	load.mapped_at = load.address;
	struct buffer name = {0};
	name_trace(&name, vm, number, sources);
	put_lines(&out->dump, vm, trace);
	size_t offset = out->dump.size;
	buffer_extend(&out->dump, sizeof(load));
	put_string(&out->dump, buffer_text(&name));
	void *code = buffer_extend(&out->dump, load.code_size);
	if (code != NULL)
		peek_bytes(vm->mode, code, load.address, load.code_size);
	finish_record(&out->dump, offset, &load.start, sizeof(load));
	buffer_printf(&out->map, "%" PRIx64 " %" PRIx64 " %s\n", load.address,
		      load.code_size, buffer_text(&name));
	out->dump.failed |= name.failed;
	buffer_destroy(&name);
}
