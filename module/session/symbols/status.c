/* Explains, object by object, what can be named. Any ordinary thread. */
#include "session/symbols/status.h"

#include <errno.h>
#include <string.h>

#include "base/json_text.h"
#include "session/symbols/allowance.h"
#include "session/symbols/dwarf_audit.h"
#include "session/symbols/libdw.h"

struct examination {
	const struct object_identity *object;
	struct object_files files;
	/** The errno value of what ran out during the search for files. */
	int shortage;
	struct error no_library;
	struct symbol_table symbols;
	struct dwarf_audit audit;
	uint32_t function_count;
	/** The memory that its symbols need, if that is too much; else 0. */
	size_t excess;
	struct buffer advice;
};

static bool
examine_dwarf(struct examination *exam)
{
	struct dwarf_info info = {0};
	exam->excess = exam->symbols.excess;
	if (!exam->files.has_dwarf)
		return dwarf_audit_run(&info, &exam->audit);
	size_t cost = dwarf_info_cost(&exam->files) +
		      symbol_table_size(&exam->symbols);
	if (cost > symbols_data_limit()) {
		exam->excess = MAX(exam->excess, cost);
		return true;
	}
	bool ok = dwarf_info_run(&info, &exam->files, dwarf_audit_run,
				 &exam->audit);
	if (info.damage != NULL && exam->audit.damage.size == 0)
		buffer_puts(&exam->audit.damage, info.damage);
	dwarf_info_close(&info);
	return ok && !exam->audit.damage.failed;
}

/** Returns false when out of memory. */
static bool
examine(struct examination *exam)
{
	exam->audit.symbols = &exam->symbols;
	exam->shortage = object_files_open(&exam->files, exam->object);
	if (exam->shortage != 0 && libdw_load(&exam->no_library) != 0)
		return true;
	if (exam->shortage == ENOMEM ||
	    !symbol_table_load(&exam->symbols, &exam->files))
		return false;
	for (uint32_t cursor = 0;
	     symbol_table_next(&exam->symbols, &cursor) != 0;)
		exam->function_count++;
	return examine_dwarf(exam);
}

static void
advise_debug_file(struct examination *exam)
{
	const struct object_identity *object = exam->object;
	struct buffer *out = &exam->advice;
	buffer_puts(out, " Install the debug package of this exact version "
			 "(NAME-dbgsym on Debian and Ubuntu, NAME-debuginfo "
			 "on Fedora and RHEL)");
	if (object->build_id_size > 0) {
		buffer_puts(out, ", put its debug file at " SYSTEM_DEBUG_DIR);
		build_id_append_path(out, object->build_id,
				     object->build_id_size);
	}
	buffer_puts(out, ", or rebuild it with -g and do not strip it.");
}

/* Each check returns a status, having written its advice, or NULL to go on. */

static const char *
check_files(struct examination *exam)
{
	const struct object_files *files = &exam->files;
	struct buffer *out = &exam->advice;
	if (exam->no_library.code != 0) {
		buffer_printf(out, "The file is not read: %s.",
			      exam->no_library.message);
		return "missing_file";
	}
	int error = exam->shortage != 0         ? exam->shortage
		    : files->debug.path == NULL ? files->binary_error
						: 0;
	if (error == ESTALE) {
		buffer_puts(out,
			    "The file on disk is another build than the one "
			    "that is loaded, as after an upgrade, so it is not "
			    "used. Restart the process to load the new one.");
		advise_debug_file(exam);
		return "mismatched_build_id";
	}
	if (error != 0) {
		buffer_printf(out,
			      "The file cannot be read: %s. Make it readable "
			      "to the process, or restart the process.",
			      strerror(error));
		return "missing_file";
	}
	if (!files->has_dwarf && files->rejected_path != NULL) {
		buffer_printf(out,
			      "The debug file %s is of another build, so it "
			      "is not used.",
			      files->rejected_path);
		advise_debug_file(exam);
		return "mismatched_build_id";
	}
	return NULL;
}

static const char *
check_dwarf(struct examination *exam)
{
	struct buffer *out = &exam->advice;
	if (exam->excess > 0) {
		buffer_printf(out,
			      "The DWARF and symbol tables need %zu MiB of "
			      "memory and the limit is %zu MiB, so %s. ",
			      exam->excess >> 20, symbols_data_limit() >> 20,
			      exam->symbols.excess > 0 ? "names are missing"
						       : "there are no lines");
		if (exam->excess <= SYMBOLS_DATA_MAX)
			buffer_puts(out, "Raise LJPROF_MEMORY_MB, or build");
		else
			buffer_puts(
				out,
				"No LJPROF_MEMORY_MB allows that much. Build");
		buffer_puts(out,
			    " with -g1, which keeps lines and inlined calls.");
		return "dwarf_too_large";
	}
	if (exam->files.needs_shared && exam->files.shared.path == NULL) {
		buffer_puts(out, "The file that dwz split from the DWARF is "
				 "missing or of another build, so some lines "
				 "and inlined calls are lost.");
		advise_debug_file(exam);
		return "partial_dwarf";
	}
	if (exam->audit.damage.size == 0)
		return NULL;
	buffer_printf(out,
		      "The DWARF is broken (%s), so some or all lines are "
		      "missing. Reinstall or rebuild the file that holds it.",
		      exam->audit.damage.data);
	return "broken_dwarf";
}

static const char *
check_tables(struct examination *exam)
{
	struct buffer *out = &exam->advice;
	if (exam->files.has_dwarf)
		return NULL;
	if (exam->object->role == OBJECT_VDSO) {
		buffer_puts(out, "The kernel provides this code, and names "
				 "only its entry points. Nothing to install.");
		return "kernel";
	}
	if (exam->symbols.is_complete)
		return NULL;
	buffer_puts(out, "The file is stripped: only exported functions have "
			 "names, and there are no lines.");
	advise_debug_file(exam);
	return "stripped";
}

/**
 * Assembly built without -g leaves no trace in DWARF. It is told from compiled
 * code by the list of source files in the symbol table.
 */
static const char *
check_coverage(struct examination *exam)
{
	struct dwarf_audit *audit = &exam->audit;
	struct buffer *out = &exam->advice;
	const char *source = dwarf_audit_missing_source(audit);
	if (!exam->files.has_dwarf &&
	    (source != NULL || exam->symbols.sources.size == 0 ||
	     audit->undescribed == 0)) {
		buffer_puts(out, "Functions have names, but there is no DWARF, "
				 "so no lines and no inlined calls.");
		advise_debug_file(exam);
		return "no_dwarf";
	}
	if (source != NULL && audit->undescribed > 0) {
		buffer_printf(out,
			      "Some sources, such as %s, were compiled without "
			      "-g, so their functions have no lines. Rebuild "
			      "them with -g.",
			      source);
		return "partial_dwarf";
	}
	audit->assembly += audit->undescribed;
	if (audit->assembly == 0)
		return "ok";
	buffer_puts(out, "Functions written in assembly have a name and a "
			 "range but no declaration line. That is normal; "
			 "nothing to install.");
	return "assembly";
}

static const char *
examination_status(struct examination *exam)
{
	const char *status = check_files(exam);
	if (status == NULL)
		status = check_dwarf(exam);
	if (status == NULL)
		status = check_tables(exam);
	return status != NULL ? status : check_coverage(exam);
}

static json_t *
json_text_or_null(const char *text)
{
	return text != NULL ? json_clean_text(text) : json_null();
}

static json_t *
json_build_id(const struct object_identity *object)
{
	struct buffer hex = {0};
	for (int i = 0; i < object->build_id_size; i++)
		buffer_printf(&hex, "%02x", object->build_id[i]);
	json_t *json = hex.failed ? NULL : json_text_or_null(hex.data);
	buffer_destroy(&hex);
	return json;
}

static json_t *
json_source(const struct examination *exam, const struct elf_file *file)
{
	if (file == NULL)
		return json_null();
	return json_clean_text(file->may_map ? exam->object->path : file->path);
}

static json_t *
examination_to_json(struct examination *exam)
{
	const char *status = examination_status(exam);
	if (exam->advice.failed)
		return NULL;
	const struct dwarf_audit *audit = &exam->audit;
	const struct elf_file *lines =
		audit->has_lines ? object_files_dwarf(&exam->files) : NULL;
	return json_pack("{so so ss so so so so sI sI sI}", "path",
			 json_clean_text(exam->object->path), "build_id",
			 json_build_id(exam->object), "status", status,
			 "advice", json_clean_text(buffer_text(&exam->advice)),
			 "symbols", json_source(exam, exam->symbols.file),
			 "symbol_table",
			 json_text_or_null(exam->symbols.section), "lines",
			 json_source(exam, lines), "functions",
			 (json_int_t)exam->function_count,
			 "functions_with_lines", (json_int_t)audit->with_lines,
			 "assembly_functions", (json_int_t)audit->assembly);
}

static json_t *
diagnose(const struct object_identity *object)
{
	struct examination exam = {.object = object};
	json_t *json = examine(&exam) ? examination_to_json(&exam) : NULL;
	buffer_destroy(&exam.advice);
	dwarf_audit_destroy(&exam.audit);
	symbol_table_destroy(&exam.symbols);
	object_files_close(&exam.files);
	return json;
}

json_t *
symbol_status_list(void)
{
	json_t *all = json_array();
	struct object object = {0};
	for (int i = 0; all != NULL && i < OBJECT_COUNT_MAX &&
			object_next(&object, PEEK_BY_SYSCALL);
	     i++)
		/* One that is being unloaded has no readable headers. */
		if (object.code_start != 0)
			all = json_with_item(all, diagnose(&object.identity));
	return all;
}
