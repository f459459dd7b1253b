/*
 * Copies a shared object so that it cannot meet a host's copy of any library:
 * our libraries and all their symbols get a prefix, and are sought
 * beside it. The longer names go into a new segment.
 */
#include <elf.h>
#include <err.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/library.h"
#include "base/util.h"

enum { PAGE = 1 << 16, NAMES_MAX = 1 << 17 };

struct file {
	const char *path;
	char *bytes;
	size_t size;
	Elf64_Ehdr *head;
	Elf64_Shdr *sections, *strings;
	Elf64_Sym *symbols;
	Elf64_Dyn *tags;
	size_t symbol_count, tag_count;
};

static void *
file_at(const struct file *file, size_t offset, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		errx(1, "%s is cut short or damaged", file->path);
	return file->bytes + offset;
}

static char *
file_string(const struct file *file, size_t offset)
{
	return file_at(file, file->strings->sh_offset + offset, 1);
}

static Elf64_Shdr *
file_section(const struct file *file, uint32_t type)
{
	for (int i = 0; i < file->head->e_shnum; i++) {
		if (file->sections[i].sh_type == type)
			return &file->sections[i];
	}
	return NULL;
}

static Elf64_Dyn *
file_tag(const struct file *file, int64_t tag)
{
	for (size_t i = 0; i < file->tag_count; i++) {
		if (file->tags[i].d_tag == tag)
			return &file->tags[i];
	}
	return NULL;
}

static void
file_load(struct file *file, const char *path)
{
	FILE *in = fopen(path, "rb");
	long size = in != NULL && fseek(in, 0, SEEK_END) == 0 ? ftell(in) : -1;
	if (size < 0 || fseek(in, 0, SEEK_SET) != 0)
		err(1, "%s", path);
	*file = (struct file){
		.path = path, .bytes = calloc(1, size + 1), .size = size};
	if (file->bytes == NULL ||
	    fread(file->bytes, 1, size, in) != file->size)
		err(1, "%s", path);
	fclose(in);
	Elf64_Ehdr *head = file->head = file_at(file, 0, sizeof(*head));
	if (memcmp(head->e_ident, ELFMAG "\2", SELFMAG + 1) != 0)
		errx(1, "%s is not a 64-bit ELF file", path);
	file->sections = file_at(file, head->e_shoff,
				 head->e_shnum * sizeof(Elf64_Shdr));
	const Elf64_Shdr *symbols = file_section(file, SHT_DYNSYM),
			 *tags = file_section(file, SHT_DYNAMIC);
	if (symbols == NULL || tags == NULL ||
	    symbols->sh_link >= head->e_shnum ||
	    file_section(file, SHT_GNU_HASH) == NULL)
		errx(1, "%s is not a shared object with a GNU hash table",
		     path);
	file->strings = &file->sections[symbols->sh_link];
	file->symbols = file_at(file, symbols->sh_offset, symbols->sh_size);
	file->symbol_count = symbols->sh_size / sizeof(Elf64_Sym);
	file->tags = file_at(file, tags->sh_offset, tags->sh_size);
	file->tag_count = tags->sh_size / sizeof(Elf64_Dyn);
	if (file_tag(file, DT_STRTAB) == NULL ||
	    file_tag(file, DT_STRSZ) == NULL)
		errx(1, "%s has no string table", path);
}

/** Notes a name without `prefix`, which an earlier run may have given it. */
static void
note_name(const char *name, const char *prefix, const char *plain)
{
	bool has_prefix = strncmp(name, prefix, strlen(prefix)) == 0;
	char *key;
	if (asprintf(&key, "%s%s", has_prefix ? plain : "",
		     name + (has_prefix ? strlen(prefix) : 0)) < 0 ||
	    hsearch((ENTRY){.key = key}, ENTER) == NULL)
		err(1, "too many names");
}

/** A module has no soname, and keeps what it offers to its host. */
static void
note_names(const struct file *file)
{
	const Elf64_Dyn *soname = file_tag(file, DT_SONAME);
	if (soname == NULL)
		return;
	note_name(file_string(file, soname->d_un.d_val), BUNDLED_FILE_PREFIX,
		  "lib");
	for (size_t i = 0; i < file->symbol_count; i++) {
		const Elf64_Sym *symbol = &file->symbols[i];
		/* An absolute one is the name of a version. */
		if (symbol->st_shndx != SHN_UNDEF &&
		    symbol->st_shndx != SHN_ABS && symbol->st_name != 0)
			note_name(file_string(file, symbol->st_name),
				  BUNDLED_SYMBOL_PREFIX, "");
	}
}

/** The offset of the name to use. A new one is appended to `strings`. */
static uint32_t
rename_string(const struct file *file, FILE *strings, size_t offset,
	      bool is_file)
{
	char *name = file_string(file, offset);
	if (hsearch((ENTRY){.key = name}, FIND) == NULL)
		return offset;
	if (is_file && strncmp(name, "lib", strlen("lib")) != 0)
		errx(1, "%s: the name %s does not begin with lib", file->path,
		     name);
	long at = ftell(strings);
	fprintf(strings, "%s%s%c",
		is_file ? BUNDLED_FILE_PREFIX : BUNDLED_SYMBOL_PREFIX,
		is_file ? name + strlen("lib") : name, '\0');
	return at;
}

static void
rename_all(struct file *file, FILE *strings)
{
	for (size_t i = 0; i < file->symbol_count; i++) {
		Elf64_Sym *symbol = &file->symbols[i];
		if (symbol->st_shndx != SHN_ABS)
			symbol->st_name = rename_string(file, strings,
							symbol->st_name, false);
	}
	for (size_t i = 0; i < file->tag_count; i++) {
		Elf64_Dyn *tag = &file->tags[i];
		if (tag->d_tag == DT_NEEDED || tag->d_tag == DT_SONAME)
			tag->d_un.d_val = rename_string(file, strings,
							tag->d_un.d_val, true);
	}
	const Elf64_Shdr *versions = file_section(file, SHT_GNU_verneed);
	for (size_t i = 0, at = 0; versions != NULL && i < versions->sh_info;
	     i++) {
		Elf64_Verneed *need =
			file_at(file, versions->sh_offset + at, sizeof(*need));
		need->vn_file =
			rename_string(file, strings, need->vn_file, true);
		at += need->vn_next;
	}
}

static void
search_beside(struct file *file, FILE *strings)
{
	Elf64_Dyn *tag = file_tag(file, DT_RUNPATH);
	if (tag == NULL)
		tag = file_tag(file, DT_NULL);
	/* GNU ld leaves spare tags after the one that ends the list. */
	if (tag == NULL || tag + 1 == file->tags + file->tag_count)
		errx(1,
		     "%s has no spare dynamic tag; link it with GNU ld or with "
		     "a run path",
		     file->path);
	*tag = (Elf64_Dyn){DT_RUNPATH, {ftell(strings)}};
	fwrite("$ORIGIN", 1, sizeof("$ORIGIN"), strings);
}

/** Where the sections end that begin before `end`. Notes stay together. */
static size_t
end_of_sections(const struct file *file, size_t end)
{
	size_t last = end;
	for (int i = 1; i < file->head->e_shnum; i++) {
		const Elf64_Shdr *section = &file->sections[i];
		bool is_next_note = section->sh_type == SHT_NOTE &&
				    section[-1].sh_type == SHT_NOTE &&
				    section[-1].sh_offset < last;
		if (section->sh_offset < end || is_next_note)
			last = MAX(last, section->sh_offset + section->sh_size);
	}
	return last;
}

/** Moves what lies before `end`, where offsets and addresses are equal. */
static void
move_sections(struct file *file, Elf64_Phdr *segments, size_t end, size_t by)
{
	for (int i = 1; i < file->head->e_shnum; i++) {
		Elf64_Shdr *section = &file->sections[i];
		if (section->sh_offset >= end)
			continue;
		if (section->sh_addr != section->sh_offset ||
		    (section->sh_type != SHT_NOTE &&
		     section->sh_type != SHT_HASH &&
		     section->sh_type != SHT_GNU_HASH &&
		     section->sh_type != SHT_DYNSYM))
			errx(1, "%s has no room for a segment", file->path);
		section->sh_addr = section->sh_offset += by;
	}
	for (int i = 0; i < file->head->e_phnum; i++) {
		Elf64_Phdr *at = &segments[i];
		if (at->p_type == PT_PHDR)
			at->p_memsz = at->p_filesz += sizeof(*at);
		else if (at->p_offset > 0 && at->p_offset < end)
			at->p_paddr = at->p_vaddr = at->p_offset += by;
	}
	static const int64_t tables[] = {DT_HASH, DT_GNU_HASH, DT_SYMTAB};
	for (size_t i = 0; i < lengthof(tables); i++) {
		Elf64_Dyn *tag = file_tag(file, tables[i]);
		if (tag != NULL && tag->d_un.d_ptr < end)
			tag->d_un.d_ptr += by;
	}
}

/**
 * The program headers grow in place, since `strip` ruins a file that has them
 * elsewhere. What is in their way joins the names in the new segment.
 */
static void
file_save(struct file *file, const char *path, const char *strings, size_t size)
{
	size_t count = file->head->e_phnum, top = file->size, alignment = 0;
	Elf64_Phdr *segments = file_at(file, file->head->e_phoff,
				       (count + 1) * sizeof(*segments));
	for (size_t i = 0; i < count; i++) {
		if (segments[i].p_type == PT_LOAD)
			alignment = MIN(segments[i].p_align, PAGE);
		top = MAX(top, segments[i].p_vaddr + segments[i].p_memsz);
	}
	size_t from = file->head->e_phoff + count * sizeof(*segments),
	       end = end_of_sections(file, from + sizeof(*segments)),
	       by = (top + PAGE - 1) / PAGE * PAGE, start = by + from,
	       length = end - from + size;
	move_sections(file, segments, end, by);
	Elf64_Phdr added = {PT_LOAD, PF_R,   start,  start,
			    start,   length, length, alignment};
	file->head->e_phnum++;
	file_tag(file, DT_STRTAB)->d_un.d_ptr = file->strings->sh_addr =
		file->strings->sh_offset = by + end;
	file_tag(file, DT_STRSZ)->d_un.d_val = file->strings->sh_size = size;
	/* A new file, since a running host may have mapped the old one. */
	remove(path);
	FILE *out = fopen(path, "wb");
	const char *moved = file_at(file, from, end - from);
	if (out == NULL || fwrite(file->bytes, file->size, 1, out) != 1 ||
	    fseek(out, (long)from, SEEK_SET) != 0 ||
	    fwrite(&added, sizeof(added), 1, out) != 1 ||
	    fseek(out, (long)start, SEEK_SET) != 0 ||
	    fwrite(moved, end - from, 1, out) != 1 ||
	    fwrite(strings, size, 1, out) != 1 || fclose(out) != 0)
		err(1, "%s", path);
}

int
main(int count, char **arguments)
{
	if (count < 4)
		errx(2, "usage: privatize INPUT OUTPUT BUNDLED_LIBRARY...");
	if (hcreate(NAMES_MAX) == 0)
		err(1, "cannot start");
	struct file file;
	for (int i = 3; i < count; i++) {
		file_load(&file, arguments[i]);
		note_names(&file);
		free(file.bytes);
	}
	file_load(&file, arguments[1]);
	note_names(&file);
	char *text;
	size_t size;
	FILE *strings = open_memstream(&text, &size);
	if (strings == NULL)
		err(1, "cannot start");
	fwrite(file_at(&file, file.strings->sh_offset, file.strings->sh_size),
	       1, file.strings->sh_size, strings);
	rename_all(&file, strings);
	search_beside(&file, strings);
	if (fclose(strings) != 0)
		err(1, "cannot rename");
	file_save(&file, arguments[2], text, size);
	free(text);
	free(file.bytes);
	return 0;
}
