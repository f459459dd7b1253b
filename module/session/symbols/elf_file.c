/* Opens ELF files and checks which build they are. Any ordinary thread. */
#include "session/symbols/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/os/arena.h"
#include "base/os/descriptors.h"
#include "base/util.h"
#include "session/symbols/libdw.h"

int
elf_file_open(struct elf_file *file, const char *path)
{
	int fd = descriptor_open(path, O_RDONLY, 0);
	if (fd < 0)
		return errno;
	struct stat status;
	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
		descriptor_close(fd);
		return ENOEXEC;
	}
	*file = (struct elf_file){.path = strdup(path),
				  .fd = fd,
				  .size = status.st_size,
				  .modified = timespec_to_ns(status.st_mtim),
				  .device = status.st_dev,
				  .inode = status.st_ino};
	if (file->path != NULL)
		return 0;
	descriptor_close(fd);
	return ENOMEM;
}

int
elf_file_open_vdso(struct elf_file *file, const char *name)
{
	uintptr_t start = getauxval(AT_SYSINFO_EHDR);
	Elf64_Ehdr header;
	if (!peek_bytes(PEEK_BY_SYSCALL, &header, start, sizeof(header)))
		return EFAULT;
	size_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
	*file = (struct elf_file){.path = strdup(name),
				  .fd = -1,
				  .image = malloc(size),
				  .size = (int64_t)size};
	int code = 0;
	if (file->path == NULL || file->image == NULL)
		code = ENOMEM;
	else if (!peek_bytes(PEEK_BY_SYSCALL, file->image, start, size))
		code = EFAULT;
	if (code != 0)
		elf_file_close(file);
	return code;
}

/** The host may have closed the descriptor, and anyone reused its number. */
static bool
elf_file_is_held(const struct elf_file *file, struct stat *status)
{
	return descriptor_is_ours(file->fd) && fstat(file->fd, status) == 0 &&
	       status->st_dev == file->device && status->st_ino == file->inode;
}

static void
elf_file_release(struct elf_file *file)
{
	struct stat status;
	if (elf_file_is_held(file, &status))
		descriptor_close(file->fd);
	else
		descriptor_forget(file->fd);
	file->fd = -1;
}

int
elf_file_restore(struct elf_file *file)
{
	struct stat status;
	if (file->path == NULL || file->image != NULL ||
	    elf_file_is_held(file, &status))
		return 0;
	descriptor_forget(file->fd);
	file->fd = descriptor_open(file->path, O_RDONLY, 0);
	if (file->fd < 0)
		return is_shortage(errno) ? errno : 0;
	if (!elf_file_is_held(file, &status)) {
		descriptor_close(file->fd);
		file->fd = -1;
	}
	return 0;
}

void
elf_file_close(struct elf_file *file)
{
	if (file->path != NULL)
		elf_file_release(file);
	free(file->path);
	free(file->image);
	*file = (struct elf_file){0};
}

Elf *
elf_file_read(const struct elf_file *file)
{
	if (file->path == NULL)
		return NULL;
	libdw.elf_version(EV_CURRENT);
	if (file->image != NULL)
		return libdw.elf_memory(file->image, file->size);
	struct stat status;
	if (!elf_file_is_held(file, &status) || status.st_size != file->size ||
	    timespec_to_ns(status.st_mtim) != file->modified)
		return NULL;
	Elf *elf = libdw.elf_begin(
		file->fd, file->may_map ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	if (libdw.elf_kind(elf) == ELF_K_ELF)
		return elf;
	libdw.elf_end(elf);
	return NULL;
}

bool
elf_file_copy(const struct elf_file *file, void *out, size_t size,
	      uint64_t offset)
{
	if (offset > (uint64_t)file->size || size > file->size - offset)
		return false;
	if (file->image != NULL) {
		memcpy(out, file->image + offset, size);
		return true;
	}
	struct stat status;
	return elf_file_is_held(file, &status) &&
	       pread(file->fd, out, size, (off_t)offset) == (ssize_t)size;
}

bool
elf_file_has_build_id(const struct elf_file *file, const void *id, size_t size)
{
	Elf *elf = elf_file_read(file);
	const void *own = NULL;
	ssize_t own_size =
		elf != NULL ? libdw.dwelf_elf_gnu_build_id(elf, &own) : 0;
	size = MIN(size, BUILD_ID_MAX);
	bool same = own_size > 0 &&
		    (size_t)MIN(own_size, BUILD_ID_MAX) == size &&
		    memcmp(own, id, size) == 0;
	libdw.elf_end(elf);
	return same;
}

static bool
elf_has_digest(Elf *elf, uint64_t digest)
{
	GElf_Phdr segment;
	for (int i = 0; libdw.gelf_getphdr(elf, i, &segment) != NULL; i++) {
		if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0)
			continue;
		Elf_Data *code = libdw.elf_getdata_rawchunk(
			elf, (int64_t)segment.p_offset,
			MIN(segment.p_filesz, OBJECT_DIGEST_BYTES), ELF_T_BYTE);
		return code != NULL &&
		       object_digest(PEEK_BY_SYSCALL, (uintptr_t)code->d_buf,
				     segment.p_filesz) == digest;
	}
	return false;
}

bool
elf_file_matches(const struct elf_file *file,
		 const struct object_identity *object)
{
	if (object->build_id_size > 0)
		return elf_file_has_build_id(file, object->build_id,
					     object->build_id_size);
	Elf *elf = elf_file_read(file);
	const void *id;
	bool same = elf != NULL &&
		    libdw.dwelf_elf_gnu_build_id(elf, &id) <= 0 &&
		    elf_has_digest(elf, object->code_digest);
	libdw.elf_end(elf);
	return same;
}

bool
elf_file_has_crc(const struct elf_file *file, uint32_t crc)
{
	unsigned char block[16 << 10];
	uLong sum = 0;
	for (int64_t at = 0; at < file->size; at += sizeof(block)) {
		size_t size = MIN(sizeof(block), (size_t)(file->size - at));
		if (!elf_file_copy(file, block, size, at))
			return false;
		sum = crc32(sum, block, size);
	}
	return sum == crc;
}

const char *
elf_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header)
{
	size_t names;
	if (libdw.elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	*section = libdw.elf_nextscn(elf, *section);
	if (libdw.gelf_getshdr(*section, header) == NULL)
		return NULL;
	const char *name = libdw.elf_strptr(elf, names, header->sh_name);
	return name != NULL ? name : "";
}

Elf_Scn *
elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	const char *found;
	while ((found = elf_next_section(elf, &section, header)) != NULL) {
		if (header->sh_type != SHT_NOBITS && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}
