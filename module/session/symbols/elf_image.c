/* Builds a small ELF file in memory from a large one. Any ordinary thread. */
#include "session/symbols/elf_image.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/util.h"
#include "session/symbols/libdw.h"

enum { PLAIN, BY_ZLIB = ELFCOMPRESS_ZLIB, BY_ZSTD = 2 };

/** Where a section's bytes are in the file, and what they unpack to. */
struct content {
	uint32_t method;
	uint64_t offset, packed_size, size;
	bool has_old_name;
};

static size_t
aligned(size_t size)
{
	return (size + 15) & ~(size_t)15;
}

/** False for a section that is unwanted, empty or not within the file. */
static bool
content_find(struct content *content, const struct elf_file *file,
	     const char *name, const GElf_Shdr *header,
	     section_filter *is_wanted)
{
	*content = (struct content){PLAIN, header->sh_offset, header->sh_size,
				    header->sh_size,
				    text_starts_with(name, ".zdebug")};
	char usual[32];
	if (content->has_old_name)
		snprintf(usual, sizeof(usual), ".%s", name + 2);
	if (header->sh_type == SHT_NOBITS ||
	    !is_wanted(content->has_old_name ? usual : name) ||
	    header->sh_size > (uint64_t)file->size)
		return false;
	Elf64_Chdr packed;
	struct __attribute__((packed)) {
		char magic[4];
		uint64_t big_endian_size;
	} old;
	size_t skipped = 0;
	if ((header->sh_flags & SHF_COMPRESSED) != 0) {
		skipped = sizeof(packed);
		if (!elf_file_copy(file, &packed, skipped, content->offset) ||
		    packed.ch_type == PLAIN)
			return false;
		content->method = packed.ch_type;
		content->size = packed.ch_size;
	} else if (content->has_old_name) {
		skipped = sizeof(old);
		if (!elf_file_copy(file, &old, skipped, content->offset))
			return false;
		content->method = BY_ZLIB;
		content->size = be64toh(old.big_endian_size);
	}
	content->offset += skipped;
	content->packed_size -= skipped;
	content->size = MIN(content->size, UINT32_MAX);
	return skipped <= header->sh_size;
}

enum outcome { DONE, DAMAGED, NO_MEMORY };

static enum outcome
content_unpack(const struct content *content, const void *packed, void *out)
{
	if (content->method == BY_ZLIB) {
		uLongf size = content->size;
		int status =
			uncompress(out, &size, packed, content->packed_size);
		if (status == Z_MEM_ERROR)
			return NO_MEMORY;
		return status == Z_OK && size == content->size ? DONE : DAMAGED;
	}
	if (content->method != BY_ZSTD || libdw.ZSTD_initStaticDCtx == NULL)
		return DAMAGED;
	void *workspace = memory_new(1, libdw.ZSTD_estimateDCtxSize());
	if (workspace == NULL)
		return NO_MEMORY;
	size_t size = libdw.ZSTD_decompressDCtx(
		libdw.ZSTD_initStaticDCtx(workspace,
					  libdw.ZSTD_estimateDCtxSize()),
		out, content->size, packed, content->packed_size);
	memory_free(workspace);
	return size == content->size ? DONE : DAMAGED;
}

static enum outcome
content_read(const struct content *content, const struct elf_file *file,
	     void *out)
{
	if (content->method == PLAIN)
		return elf_file_copy(file, out, content->size, content->offset)
			       ? DONE
			       : DAMAGED;
	void *packed = memory_resize(NULL, content->packed_size);
	if (packed == NULL)
		return NO_MEMORY;
	enum outcome outcome = elf_file_copy(file, packed, content->packed_size,
					     content->offset)
				       ? content_unpack(content, packed, out)
				       : DAMAGED;
	memory_free(packed);
	return outcome;
}

struct survey {
	size_t size;
	bool needs_copy;
};

static struct survey
survey(const struct elf_file *file, Elf *elf, section_filter *is_wanted)
{
	struct survey found = {0, !file->may_map && file->image == NULL};
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	struct content content;
	const char *name;
	while ((name = elf_next_section(elf, &section, &header)) != NULL) {
		if (!content_find(&content, file, name, &header, is_wanted))
			continue;
		found.size += aligned(content.size);
		found.needs_copy |= content.method != PLAIN;
	}
	return found;
}

static struct survey
survey_file(const struct elf_file *file, section_filter *is_wanted)
{
	Elf *elf = elf_file_read(file);
	struct survey found = survey(file, elf, is_wanted);
	libdw.elf_end(elf);
	return found;
}

size_t
elf_image_size(const struct elf_file *file, section_filter *is_wanted)
{
	return survey_file(file, is_wanted).size;
}

size_t
elf_image_cost(const struct elf_file *file, section_filter *is_wanted)
{
	struct survey found = survey_file(file, is_wanted);
	return found.needs_copy ? found.size : 0;
}

static void
hide_unwanted(Elf *elf, section_filter *is_wanted)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;
	while ((name = elf_next_section(elf, &section, &header)) != NULL) {
		/* The sections' own names are in a string table. */
		if (is_wanted(name) || header.sh_type == SHT_STRTAB)
			continue;
		header.sh_type = SHT_NOBITS;
		libdw.gelf_update_shdr(section, &header);
	}
}

/** The file's header, the sections' headers, their names, and their bytes. */
static bool
elf_image_build(struct elf_image *image, const struct elf_file *file, Elf *elf,
		section_filter *is_wanted, size_t content_size)
{
	GElf_Ehdr head;
	GElf_Shdr names;
	size_t count, names_index;
	if (libdw.gelf_getehdr(elf, &head) == NULL ||
	    head.e_ident[EI_CLASS] != ELFCLASS64 ||
	    libdw.elf_getshdrnum(elf, &count) != 0 ||
	    libdw.elf_getshdrstrndx(elf, &names_index) != 0 ||
	    libdw.gelf_getshdr(libdw.elf_getscn(elf, names_index), &names) ==
		    NULL ||
	    names.sh_size > (uint64_t)file->size)
		return true;
	size_t names_at = sizeof(head) + count * sizeof(names),
	       at = names_at + aligned(names.sh_size), size = at + content_size;
	char *block = image->block = memory_new(1, size);
	if (block == NULL)
		return false;
	if (!elf_file_copy(file, block + names_at, names.sh_size,
			   names.sh_offset))
		return true;
	head.e_phoff = head.e_phnum = 0;
	head.e_shoff = sizeof(head);
	memcpy(block, &head, sizeof(head));
	GElf_Shdr *headers = (GElf_Shdr *)(block + sizeof(head)), header;
	libdw.gelf_getshdr(libdw.elf_getscn(elf, 0), &headers[0]);
	Elf_Scn *section = NULL;
	const char *name;
	while ((name = elf_next_section(elf, &section, &header)) != NULL) {
		struct content content;
		enum outcome outcome = DAMAGED;
		if (content_find(&content, file, name, &header, is_wanted) &&
		    aligned(content.size) <= size - at)
			outcome = content_read(&content, file, block + at);
		if (outcome == NO_MEMORY)
			return false;
		header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		header.sh_offset = at;
		header.sh_size = outcome == DONE ? content.size : 0;
		at += aligned(header.sh_size);
		if (outcome != DONE)
			header.sh_type = SHT_NOBITS;
		if (content.has_old_name)
			block[names_at + ++header.sh_name] = '.';
		headers[libdw.elf_ndxscn(section)] = header;
	}
	names.sh_offset = names_at;
	headers[names_index] = names;
	image->elf = libdw.elf_memory(block, size);
	return true;
}

bool
elf_image_load(struct elf_image *image, const struct elf_file *file,
	       section_filter *is_wanted)
{
	*image = (struct elf_image){0};
	Elf *elf = elf_file_read(file);
	struct survey found = survey(file, elf, is_wanted);
	if (!found.needs_copy) {
		hide_unwanted(elf, is_wanted);
		image->elf = elf;
		return true;
	}
	bool ok = elf_image_build(image, file, elf, is_wanted, found.size);
	libdw.elf_end(elf);
	return ok;
}

void
elf_image_destroy(struct elf_image *image)
{
	libdw.elf_end(image->elf);
	memory_free(image->block);
	*image = (struct elf_image){0};
}
