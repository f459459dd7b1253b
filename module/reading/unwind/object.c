/* Finds loaded objects by address. Signal-safe, apart from the constructor. */
#include "reading/unwind/object.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/os/proc.h"
#include "base/util.h"

/* Bounds for lists and headers that may be changing under us. */
enum { SEGMENT_COUNT_MAX = 64, NOTE_BYTES_MAX = 4096 };

static struct program own_program;

static const struct program *
current_program(void)
{
	const struct peek_process *other = peek_current_process();
	return other != NULL ? other->program : &own_program;
}

#define LINK_FIELD(mode, link, field)                                          \
	peek64(mode, (link) + offsetof(struct link_map, field))

bool
object_identity_equals(const struct object_identity *a,
		       const struct object_identity *b)
{
	return a->code_digest == b->code_digest &&
	       a->build_id_size == b->build_id_size &&
	       memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
	       strcmp(a->path, b->path) == 0;
}

uint64_t
object_digest(enum peek_mode mode, uintptr_t code, size_t segment_size)
{
	uint64_t digest = segment_size;
	size_t size = MIN(segment_size, OBJECT_DIGEST_BYTES);
	for (size_t at = 0; at + sizeof(uint64_t) <= size;
	     at += sizeof(uint64_t))
		digest = hash_mix(digest, peek64(mode, code + at));
	return digest;
}

static void
object_read_notes(struct object *object, enum peek_mode mode, uintptr_t note,
		  size_t size)
{
	const uint32_t owner_gnu = 'G' | 'N' << 8 | 'U' << 16;
	uintptr_t end = note + MIN(size, NOTE_BYTES_MAX);
	Elf64_Nhdr header;
	while (note < end && peek_bytes(mode, &header, note, sizeof(header))) {
		uintptr_t owner = note + sizeof(header);
		uintptr_t content = owner + ((header.n_namesz + 3UL) & ~3UL);
		if (header.n_type == NT_GNU_BUILD_ID &&
		    peek32(mode, owner) == owner_gnu) {
			struct object_identity *identity = &object->identity;
			identity->build_id_size =
				MIN(header.n_descsz, BUILD_ID_MAX);
			peek_bytes(mode, identity->build_id, content,
				   identity->build_id_size);
			object->build_id_address = content;
		}
		note = content + ((header.n_descsz + 3UL) & ~3UL);
	}
}

/** Where the program headers of a listed object are, and how many. */
static size_t
link_segments(enum peek_mode mode, uintptr_t link, uintptr_t *segments)
{
	if (link == current_program()->link) {
		*segments = current_program()->segments;
		return current_program()->segment_count;
	}
	uintptr_t bias = LINK_FIELD(mode, link, l_addr);
	Elf64_Ehdr header;
	if (!peek_bytes(mode, &header, bias, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	*segments = bias + header.e_phoff;
	return MIN(header.e_phnum, SEGMENT_COUNT_MAX);
}

/** Fills in all but the identity's path and digest, and the key. */
static size_t
object_read_segments(struct object *object, enum peek_mode mode, uintptr_t link)
{
	memset(object, 0, offsetof(struct object, identity.path));
	object->link = link;
	object->bias = LINK_FIELD(mode, link, l_addr);
	uintptr_t segments;
	size_t count = link_segments(mode, link, &segments),
	       first_code_size = 0;
	for (size_t i = 0; i < count; i++) {
		Elf64_Phdr segment;
		peek_bytes(mode, &segment, segments + i * sizeof(segment),
			   sizeof(segment));
		uintptr_t start = object->bias + segment.p_vaddr;
		if (segment.p_type == PT_GNU_EH_FRAME) {
			object->frame_index = start;
		} else if (segment.p_type == PT_NOTE) {
			object_read_notes(object, mode, start, segment.p_memsz);
		} else if (segment.p_type == PT_LOAD &&
			   (segment.p_flags & PF_X) != 0) {
			if (object->code_start == 0) {
				object->code_start = start;
				first_code_size = segment.p_filesz;
			}
			object->code_end = start + segment.p_memsz;
		}
	}
	return first_code_size;
}

static void
object_identify(struct object *object, enum peek_mode mode, size_t code_size)
{
	struct object_identity *identity = &object->identity;
	if (object->link == current_program()->link)
		identity->role = OBJECT_PROGRAM;
	else if (object->bias == current_program()->vdso)
		identity->role = OBJECT_VDSO;
	if (identity->build_id_size == 0)
		identity->code_digest =
			object_digest(mode, object->code_start, code_size);
	if (identity->role == OBJECT_PROGRAM)
		memcpy(identity->path, current_program()->path,
		       sizeof(identity->path));
	else
		peek_string(mode, identity->path,
			    LINK_FIELD(mode, object->link, l_name),
			    sizeof(identity->path));
	object->key = hash_bytes(identity->code_digest, identity->path,
				 strlen(identity->path));
	object->key = hash_bytes(object->key, identity->build_id,
				 identity->build_id_size);
}

bool
object_next(struct object *object, enum peek_mode mode)
{
	uintptr_t link = object->link == 0
				 ? current_program()->link
				 : LINK_FIELD(mode, object->link, l_next);
	if (link == 0)
		return false;
	object_identify(object, mode, object_read_segments(object, mode, link));
	return true;
}

/** The listed object that starts closest below `address`. */
static uintptr_t
link_below(enum peek_mode mode, uintptr_t address)
{
	uintptr_t best = 0, best_bias = 0, link = current_program()->link;
	for (int i = 0; link != 0 && i < OBJECT_COUNT_MAX; i++) {
		uintptr_t bias = LINK_FIELD(mode, link, l_addr);
		if (bias <= address && (best == 0 || bias > best_bias)) {
			best = link;
			best_bias = bias;
		}
		link = LINK_FIELD(mode, link, l_next);
	}
	return best;
}

static bool
peek_equals(enum peek_mode mode, uintptr_t address, const void *bytes,
	    size_t size)
{
	const uint8_t *expected = bytes;
	size_t at = 0;
	for (uint64_t word; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, expected + at, sizeof(word));
		if (peek64(mode, address + at) != word)
			return false;
	}
	for (; at < size; at++) {
		if (peek8(mode, address + at) != expected[at])
			return false;
	}
	return true;
}

/** The loader reuses both the addresses and the entry of a closed library. */
static bool
object_is_still_loaded(const struct object *object, enum peek_mode mode)
{
	const struct object_identity *identity = &object->identity;
	if (identity->role != OBJECT_LIBRARY)
		return true;
	return LINK_FIELD(mode, object->link, l_addr) == object->bias &&
	       peek_equals(mode, object->build_id_address, identity->build_id,
			   identity->build_id_size) &&
	       peek_equals(mode, LINK_FIELD(mode, object->link, l_name),
			   identity->path, strlen(identity->path));
}

static struct object *
cache_load(struct object_cache *cache, enum peek_mode mode, uintptr_t address,
	   uint32_t index)
{
	uintptr_t link = link_below(mode, address);
	struct object *object = &cache->entries[index];
	cache->ranges[index].start = cache->ranges[index].end = 0;
	size_t code_size = object_read_segments(object, mode, link);
	if (address < object->code_start || address >= object->code_end)
		return NULL;
	object_identify(object, mode, code_size);
	cache->ranges[index].start = object->code_start;
	cache->ranges[index].end = object->code_end;
	if (index == cache->next_victim)
		cache->next_victim = (index + 1) % OBJECT_CACHE_SIZE;
	cache->count = MAX(cache->count, index + 1);
	return object;
}

const struct object *
object_find(struct object_cache *cache, enum peek_mode mode, uintptr_t address)
{
	struct object *object = cache->latest;
	if (object != NULL && object->checked_in_round == cache->round &&
	    address >= object->code_start && address < object->code_end)
		return object;
	uint32_t index = 0;
	while (index < cache->count && (address < cache->ranges[index].start ||
					address >= cache->ranges[index].end))
		index++;
	object = &cache->entries[index];
	if (index == cache->count)
		object = cache_load(cache, mode, address, cache->next_victim);
	else if (object->checked_in_round != cache->round &&
		 !object_is_still_loaded(object, mode))
		object = cache_load(cache, mode, address, index);
	if (object != NULL)
		object->checked_in_round = cache->round;
	cache->latest = object;
	return object;
}

void
program_read_path(struct program *program, pid_t pid)
{
	char link[PROC_PATH_MAX];
	ssize_t length = readlink(proc_path(pid, "exe", link), program->path,
				  sizeof(program->path) - 1);
	program->path[MAX(length, 0)] = '\0';
	char *deleted = strstr(program->path, " (deleted)");
	if (deleted != NULL)
		*deleted = '\0';
}

__attribute__((constructor)) static void
object_on_load(void)
{
	void *handle = dlopen(NULL, RTLD_LAZY);
	struct link_map *first = NULL;
	if (handle != NULL)
		dlinfo(handle, RTLD_DI_LINKMAP, &first);
	own_program.link = (uintptr_t)first;
	own_program.segments = getauxval(AT_PHDR);
	own_program.segment_count = getauxval(AT_PHNUM);
	own_program.vdso = getauxval(AT_SYSINFO_EHDR);
	program_read_path(&own_program, 0);
	if (own_program.path[0] == '\0')
		peek_string(PEEK_BY_SYSCALL, own_program.path,
			    getauxval(AT_EXECFN), sizeof(own_program.path));
}
