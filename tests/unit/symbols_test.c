/* Checks the names, lines and inlined calls of libraries that it builds. */
#include "native_fixture.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "../fixtures/native/probe.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "base/os/descriptors.h"
#include "base/text.h"
#include "session/symbols/symbol_cache.h"

#define OUTER "outer plain.c:22/20; middle plain.c:16/14; inner plain.c:9/7"
#define PRIVATE "private_helper plain.c:28/26"

static struct symbolizer *symbolizer;

static __attribute__((noinline)) void
mark(struct probe *probe, int line)
{
	*probe = (struct probe){__builtin_return_address(0), line};
}

static uint32_t
start_of(const char *function)
{
	void *address = dlsym(fixture.handle, function);
	assert_non_null(address);
	return (uintptr_t)address - fixture.object.bias;
}

/** The address of the call of mark() that the function leads to. */
static uint32_t
call_in(const char *function)
{
	void (*run)(probe_mark *, struct probe *) =
		(void *)(fixture.object.bias + start_of(function));
	struct probe probe;
	run(mark, &probe);
	return (uintptr_t)probe.return_address - 1 - fixture.object.bias;
}

/** `name file:line/first_line` for each frame; valid until the next call. */
static const char *
describe(uint32_t address, uint32_t start)
{
	static struct buffer text;
	buffer_truncate(&text, 0);
	struct symbol *symbol = symbolizer_resolve(
		symbolizer, &fixture.object.identity, address, start);
	assert_non_null(symbol);
	for (uint32_t i = 0; i < symbol->frame_count; i++) {
		const struct symbol_frame *frame = &symbol->frames[i];
		buffer_printf(&text, "%s%s", i > 0 ? "; " : "", frame->name);
		if (frame->file[0] != '\0')
			buffer_printf(&text, " %s:%u/%u",
				      text_basename(frame->file), frame->line,
				      frame->first_line);
	}
	memory_free(symbol);
	return buffer_text(&text);
}

static void
assert_nameless(uint32_t address, uint32_t start)
{
	char expected[64];
	snprintf(expected, sizeof(expected), "lib.so+0x%x",
		 start != 0 ? start : address);
	assert_string_equal(describe(address, start), expected);
}

static void
assert_function(const void *address, const char *name)
{
	fixture.object = object_at(address);
	struct symbol *symbol =
		symbolizer_resolve(symbolizer, &fixture.object.identity,
				   (uintptr_t)address - fixture.object.bias, 0);
	assert_string_equal(symbol->frames[0].name, name);
	memory_free(symbol);
}

static int
descriptor_count(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;
	while (readdir(directory) != NULL)
		count++;
	closedir(directory);
	return count;
}

static void
test_full_frames(void **command)
{
	fixture_load(*command);
	assert_string_equal(describe(call_in("outer"), 0), OUTER);
	assert_string_equal(describe(call_in("calls_private"), 0), PRIVATE);
}

static void
test_names_only(void **command)
{
	fixture_load(*command);
	assert_string_equal(describe(call_in("outer"), 0), "outer");
	assert_string_equal(describe(call_in("calls_private"), 0),
			    "private_helper");
	assert_string_equal(describe(start_of("cloned.isra.0.cold"), 0),
			    "cloned");
}

static void
test_exports_only(void **command)
{
	fixture_load(*command);
	assert_string_equal(describe(call_in("outer"), 0), "outer");
	uint32_t address = call_in("calls_private");
	assert_nameless(address, address - 4);
	assert_nameless(address, 0);
}

static void
test_cxx(void **command)
{
	fixture_load(*command);
	assert_string_equal(
		describe(call_in("_ZN6shapes4drawEPFvP5probeiES1_"), 0),
		"shapes::draw(void (*)(probe*, int), probe*) shapes.cc:33/31; "
		"shapes::Box<int>::open(void (*)(probe*, int), probe*) "
		"shapes.cc:26/24; "
		"(anonymous namespace)::Local::touch shapes.cc:14/12");
}

static void
test_assembly_lines(void **command)
{
	fixture_load(*command);
	assert_string_equal(describe(start_of("asm_sized"), 0),
			    "asm_sized handwritten.S:6/0");
	assert_string_equal(describe(call_in("outer"), 0), OUTER);
}

static void
test_no_neighbours(void **command)
{
	fixture_load(*command);
	uint32_t sized = start_of("asm_sized"), label = start_of("asm_unsized");
	uint32_t gap = (sized + label) / 2;
	assert_string_equal(describe(gap - 1, 0), "asm_sized");
	assert_nameless(gap, 0);
	assert_nameless(gap, sized);
	assert_string_equal(describe(label + 1, label), "asm_unsized");
	assert_nameless(label + 1, 0);
}

static void
test_plt(void **command)
{
#if !defined(__x86_64__)
	skip();
#endif
	fixture_load(*command);
	const struct object *object = &fixture.object;
	int bytes = 0;
	for (uintptr_t at = object->code_start; at < object->code_end; at++)
		bytes +=
			strcmp(describe(at - object->bias, 0), "rand@plt") == 0;
	assert_int_equal(bytes, 16);
}

static void
test_file_lost(void **command)
{
	fixture_load(*command);
	uint32_t address = call_in("outer");
	shell("sh ./later");
	assert_nameless(address, 0);
}

static void
test_debug_file_outlives_binary(void **command)
{
	fixture_load(*command);
	shell("sh ./later");
	assert_string_equal(describe(call_in("outer"), 0), OUTER);
}

static void
test_unloaded_and_deleted(void **command)
{
	fixture_load(*command);
	uint32_t first = call_in("outer"), second = call_in("calls_private");
	assert_string_equal(describe(first, 0), OUTER);
	fixture_unload();
	shell("truncate -s 0 lib.so && rm lib.so");
	assert_string_equal(describe(second, 0), PRIVATE);
}

static void
test_relative_path(void **command)
{
	shell(*command);
	fixture_open("./lib.so");
	assert_int_equal(chdir("/"), 0);
	assert_string_equal(describe(call_in("outer"), 0), OUTER);
}

static void
test_descriptors_bounded(void **command)
{
	fixture_load(*command);
	shell("for i in $(seq 200); do ln lib.so $i.so; done");
	uint32_t address = call_in("outer");
	int before = descriptor_count();
	for (int i = 1; i <= 200; i++) {
		sprintf(fixture.object.identity.path, "./%d.so", i);
		assert_string_equal(describe(address, 0), OUTER);
	}
	assert_int_equal(descriptor_count(), before + 64);
	symbolizer_delete(symbolizer);
	symbolizer = NULL;
	assert_int_equal(descriptor_count(), before);
}

static void
test_descriptors_run_out(void **command)
{
	fixture_load(*command);
	uint32_t address = call_in("outer");
	struct rlimit usual;
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
	const char *starved = describe(address, 0);
	setrlimit(RLIMIT_NOFILE, &usual);
	assert_true(text_starts_with(starved, "lib.so+0x"));
	assert_string_equal(describe(address, 0), OUTER);
}

/** The host's file takes the numbers of our descriptors. */
static void
test_descriptors_taken(void **command)
{
	fixture_load(*command);
	uint32_t address = call_in("outer");
	/* Too little for the DWARF, which is thus left for later. */
	work_memory.limit = 1 << 20;
	assert_string_equal(describe(address, 0), "outer");
	work_memory.limit = SIZE_MAX / 2;
	int other = open("/dev/null", O_RDONLY), taken = -1;
	for (int fd = 0; fd < 64; fd++) {
		if (descriptor_is_ours(fd))
			taken = dup2(other, fd);
	}
	assert_string_equal(describe(address, 0), OUTER);
	symbolizer_delete(symbolizer);
	symbolizer = NULL;
	assert_int_equal(close(taken), 0);
	close(other);
}

static void
test_cache(void **command)
{
	fixture_load(*command);
	uint32_t address = call_in("outer");
	int before = descriptor_count();
	for (int round = 0; round < 2; round++) {
		struct symbolizer *fresh = symbolizer_new();
		struct symbol *symbol = symbol_cache_resolve(
			fresh, &fixture.object.identity, address, 0);
		assert_int_equal(descriptor_count(), before + (round == 0));
		symbolizer_delete(fresh);
		assert_int_equal(symbol->frame_count, 3);
		assert_string_equal(symbol->frames[2].name, "inner");
		assert_true(text_ends_with(symbol->frames[2].file, "plain.c"));
		memory_free(symbol);
	}
}

static void
test_system(void **state)
{
	(void)state;
	assert_function(describe, "describe");
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	assert_function(dlsym(libc, "qsort"), "qsort");
	assert_function(dlsym(libc, "malloc"), "malloc");
	assert_function(dlsym(libc, "free"), "free");
	dlclose(libc);
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
	void *clock = vdso != NULL ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
	if (clock != NULL)
		assert_function(clock, "clock_gettime");
}

static int
setup(void **state)
{
	symbolizer = symbolizer_new();
	return fixture_setup(state);
}

static int
teardown(void **state)
{
	symbolizer_delete(symbolizer);
	return fixture_teardown(state);
}

#define CASE(name, test, command)                                              \
	{                                                                      \
		name, test, setup, teardown, command                           \
	}
#define NO_ID "-Wl,--build-id=none"
#define LATER(command) " && echo '" command "' > later"

int
main(void)
{
	const struct CMUnitTest tests[] = {
		CASE("DWARF 5", test_full_frames, BUILD("-gdwarf-5")),
		CASE("DWARF 4", test_full_frames, BUILD("-gdwarf-4")),
		CASE("compressed", test_full_frames, BUILD("-g -gz")),
		CASE("compressed the old way", test_full_frames,
		     BUILD("-g -gz=zlib-gnu")),
		CASE("link-time optimized", test_full_frames,
		     BUILD("-g -flto")),
		CASE("no build id", test_full_frames, BUILD("-g " NO_ID)),
		CASE("no aranges", test_full_frames,
		     BUILD("-g") "&& objcopy -R .debug_aranges lib.so"),
		CASE("debuglink", test_full_frames,
		     BUILD("-g") "&&" SPLIT "&&" LINK),
		CASE("debuglink by CRC, in .debug", test_full_frames,
		     BUILD("-g " NO_ID) "&&" SPLIT "&&" LINK
					"&& mkdir .debug && mv lib.debug "
					".debug"),
		CASE("debug file by build id", test_full_frames,
		     BUILD("-g") "&&" SPLIT "&&" FILE_BY_ID),
		CASE("no DWARF", test_names_only, BUILD("")),
		CASE("broken DWARF", test_names_only,
		     BUILD("-g") "&& seq 99 > junk && objcopy "
				 "--update-section .debug_info=junk lib.so"),
		CASE("stripped", test_exports_only, BUILD("-s")),
		CASE("debug file of another build", test_exports_only,
		     UPGRADE("") "&&" SPLIT "&&" BUILD("-s") "&&" LINK),
		CASE("debug file with another CRC", test_exports_only,
		     BUILD("-g " NO_ID) "&&" SPLIT "&&" LINK
					"&& echo >> lib.debug"),
		CASE("C++", test_cxx,
		     "g++ -shared -fPIC -O2 -g -o lib.so "
		     "\"$FIXTURES/shapes.cc\""),
		CASE("assembly", test_assembly_lines, BUILD("-g") ASSEMBLY),
		CASE("neighbours", test_no_neighbours, BUILD("") ASSEMBLY),
		CASE("PLT", test_plt, BUILD("")),
		CASE("deleted", test_file_lost, BUILD("-g") LATER("rm lib.so")),
		CASE("upgraded", test_file_lost,
		     BUILD("-g") LATER(UPGRADE(""))),
		CASE("upgraded, no build id", test_file_lost,
		     BUILD("-g " NO_ID) LATER(UPGRADE(NO_ID))),
		CASE("deleted, with a debug file",
		     test_debug_file_outlives_binary,
		     BUILD("-g") "&&" SPLIT "&&" FILE_BY_ID LATER("rm lib.so")),
		CASE("upgraded, with a debug file",
		     test_debug_file_outlives_binary,
		     BUILD("-g") "&&" SPLIT "&&" FILE_BY_ID LATER(UPGRADE(""))),
		CASE("unloaded", test_unloaded_and_deleted, BUILD("-g")),
		CASE("relative path", test_relative_path, BUILD("-g")),
		CASE("many objects", test_descriptors_bounded, BUILD("-g")),
		CASE("no descriptors", test_descriptors_run_out, BUILD("-g")),
		CASE("descriptors taken", test_descriptors_taken,
		     BUILD("-g") "&& objcopy --dump-section .debug_str=s "
				 "lib.so && "
				 "truncate -s 1M s && objcopy --update-section "
				 ".debug_str=s lib.so"),
		CASE("remembered", test_cache, BUILD("-g")),
		CASE("program, libc and vDSO", test_system, NULL),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
