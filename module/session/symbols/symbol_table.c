/* Reads ELF symbol tables and chooses among aliases. Any ordinary thread. */
#include "session/symbols/symbol_table.h"

#include <errno.h>
#include <string.h>

#include "base/os/arena.h"
#include "base/text.h"
#include "session/symbols/allowance.h"
#include "session/symbols/elf_image.h"
#include "session/symbols/libdw.h"
#include "session/symbols/plt.h"

/** Among aliases, the lowest flags win. */
enum { ENTRY_OLD_VERSION = 1, ENTRY_LOCAL = 2, ENTRY_STUB = 4 };

enum { VERSION_HIDDEN = 0x8000 };

static bool
symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size,
		 int flags, const char *name)
{
	uint32_t entry = table->entries.size;
	buffer_putc(&table->entries, flags);
	buffer_append(&table->entries, name, strlen(name) + 1);
	return !table->entries.failed &&
	       (size > 0 ? ranges_add(&table->functions, start, start + size,
				      entry)
			 : ranges_add(&table->labels, start, start + 1, entry));
}

static bool
symbol_is_code(Elf *elf, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	if (symbol->st_shndx == SHN_UNDEF)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	/* Assembly often leaves out the type. */
	GElf_Shdr home;
	return type == STT_NOTYPE &&
	       libdw.gelf_getshdr(libdw.elf_getscn(elf, symbol->st_shndx),
				  &home) != NULL &&
	       (home.sh_flags & SHF_EXECINSTR) != 0;
}

static int
symbol_flags(const GElf_Sym *symbol, const char *name, GElf_Versym version)
{
	const char *at = strchr(name, '@');
	bool is_old = at != NULL ? at[1] != '@' : version & VERSION_HIDDEN;
	return (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? ENTRY_LOCAL : 0) |
	       (is_old ? ENTRY_OLD_VERSION : 0);
}

static bool
symbol_table_read(struct symbol_table *table, const struct elf_file *file,
		  Elf *elf, const char *section_name)
{
	GElf_Shdr header, other;
	Elf_Scn *section = elf_find_section(elf, section_name, &header);
	Elf_Data *symbols = libdw.elf_getdata(section, NULL), *versions = NULL;
	if (symbols == NULL)
		return true;
	if (header.sh_type == SHT_DYNSYM)
		versions = libdw.elf_getdata(
			elf_find_section(elf, ".gnu.version", &other), NULL);
	table->file = file;
	table->section = section_name;
	table->is_complete = header.sh_type == SHT_SYMTAB;
	GElf_Sym symbol;
	for (int i = 0; libdw.gelf_getsym(symbols, i, &symbol) != NULL; i++) {
		const char *name =
			libdw.elf_strptr(elf, header.sh_link, symbol.st_name);
		if (name == NULL || name[0] == '\0')
			continue;
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			buffer_append(&table->sources, name, strlen(name) + 1);
		GElf_Versym version = 0;
		libdw.gelf_getversym(versions, i, &version);
		if (symbol_is_code(elf, &symbol) &&
		    !symbol_table_add(table, symbol.st_value, symbol.st_size,
				      symbol_flags(&symbol, name, version),
				      name))
			return false;
	}
	return !table->sources.failed;
}

static bool
symbol_table_add_stub(void *table, uint64_t start, uint64_t size,
		      const char *name)
{
	return symbol_table_add(table, start, size, ENTRY_STUB, name);
}

static bool
section_is_dynamic(const char *name)
{
	return strcmp(name, ".dynsym") == 0 || strcmp(name, ".dynstr") == 0 ||
	       strcmp(name, ".gnu.version") == 0 ||
	       strcmp(name, ".rela.plt") == 0 ||
	       strcmp(name, ".rela.dyn") == 0 || text_starts_with(name, ".plt");
}

static bool
section_is_static(const char *name)
{
	return strcmp(name, ".symtab") == 0 || strcmp(name, ".strtab") == 0;
}

static bool
symbol_table_add_file(struct symbol_table *table, const struct elf_file *file,
		      bool is_dynamic)
{
	section_filter *filter =
		is_dynamic ? section_is_dynamic : section_is_static;
	/* Our copy is no larger than the sections. */
	size_t cost = symbol_table_size(table) + elf_image_size(file, filter) +
		      elf_image_cost(file, filter);
	if (cost > symbols_data_limit()) {
		table->excess = MAX(table->excess, cost);
		return true;
	}
	struct elf_image image;
	bool ok = elf_image_load(&image, file, filter) &&
		  symbol_table_read(table, file, image.elf,
				    is_dynamic ? ".dynsym" : ".symtab") &&
		  (!is_dynamic ||
		   plt_visit(image.elf, symbol_table_add_stub, table)) &&
		  !arena_has_run_out();
	elf_image_destroy(&image);
	return ok;
}

bool
symbol_table_load(struct symbol_table *table, const struct object_files *files)
{
	*table = (struct symbol_table){0};
	errno = 0;
	bool ok = symbol_table_add_file(table, &files->binary, true) &&
		  symbol_table_add_file(table, &files->binary, false) &&
		  symbol_table_add_file(table, &files->debug, false);
	ranges_sort(&table->functions);
	ranges_sort(&table->labels);
	return ok;
}

size_t
symbol_table_size(const struct symbol_table *table)
{
	return (table->functions.capacity + table->labels.capacity) *
		       sizeof(struct range) +
	       table->entries.capacity + table->sources.capacity;
}

void
symbol_table_destroy(struct symbol_table *table)
{
	ranges_destroy(&table->functions);
	ranges_destroy(&table->labels);
	buffer_destroy(&table->entries);
	buffer_destroy(&table->sources);
}

/** Prefers `malloc` to `__libc_malloc`, and `open` to `open64`. */
static bool
entry_is_better(const char *a, const char *b)
{
	if (*a != *b)
		return *a < *b;
	size_t of_a = strspn(++a, "_"), of_b = strspn(++b, "_");
	if (of_a == of_b) {
		of_a = strcspn(a, "@");
		of_b = strcspn(b, "@");
	}
	return of_a != of_b ? of_a < of_b : strcmp(a, b) < 0;
}

static const char *
entry_find(const struct symbol_table *table, const struct ranges *ranges,
	   uint32_t address)
{
	const struct range *found = ranges_find(ranges, address);
	if (found == NULL)
		return NULL;
	const char *entries = buffer_text(&table->entries);
	const char *best = entries + found->value;
	for (const struct range *alias = found;
	     alias != ranges->items && (--alias)->start == found->start &&
	     alias->end == found->end;) {
		const char *entry = entries + alias->value;
		if (entry_is_better(entry, best))
			best = entry;
	}
	return best;
}

const char *
symbol_table_find(const struct symbol_table *table, uint32_t address,
		  uint32_t function_start, bool *is_stub)
{
	const char *entry = entry_find(table, &table->functions, address);
	if (entry == NULL)
		entry = entry_find(table, &table->labels, function_start);
	*is_stub = entry != NULL && (*entry & ENTRY_STUB) != 0;
	return entry != NULL ? entry + 1 : NULL;
}

uint32_t
symbol_table_next(const struct symbol_table *table, uint32_t *cursor)
{
	while (*cursor < table->functions.count) {
		const struct range *range =
			&table->functions.items[(*cursor)++];
		bool is_alias = *cursor > 1 && range[-1].start == range->start;
		if (!is_alias &&
		    (table->entries.data[range->value] & ENTRY_STUB) == 0)
			return range->start;
	}
	return 0;
}
