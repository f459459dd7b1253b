/*
 * Unwind tables of any content give a rule that is safe to follow. The input
 * fills a common entry and a function's entry under a correct index, and may
 * then overwrite a word of any of the three.
 */
#include <dwarf.h>

#include "fuzz.h"
#include "reading/unwind/unwinder.h"

enum { INDEX_SIZE = 20, CODE_OFFSET = 1 << 20, CODE_SIZE = 1 << 16 };

struct image {
	uint8_t bytes[1 << 13];
	uint32_t size;
};

static void
put(struct image *image, const void *bytes, size_t size)
{
	size = MIN(size, sizeof(image->bytes) / 4);
	memcpy(image->bytes + image->size, bytes, size);
	image->size += size;
}

static void
put_word(struct image *image, uint32_t word)
{
	put(image, &word, sizeof(word));
}

static void
set_word(struct image *image, uint32_t offset, uint32_t word)
{
	memcpy(image->bytes + offset, &word, sizeof(word));
}

static void
image_build(struct image *image, struct input *input, bool has_usual_header)
{
	enum { POINTER = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };
	const uint8_t index[] = {1, POINTER, DW_EH_PE_udata4,
				 DW_EH_PE_datarel | DW_EH_PE_sdata4};
	const uint8_t usual[] = {1,    'z',         'R', 0,      1,
				 0x78, REGISTER_PC, 1,   POINTER};
	put(image, index, sizeof(index));
	put_word(image, 0);
	put_word(image, 1);
	put_word(image, CODE_OFFSET);
	image->size = INDEX_SIZE + 8;
	if (has_usual_header)
		put(image, usual, sizeof(usual));
	struct input common = input_until(input, 0xff);
	put(image, common.next, common.left);

	uint32_t entry = image->size;
	set_word(image, INDEX_SIZE - 4, entry);
	set_word(image, INDEX_SIZE, entry - INDEX_SIZE - 4);
	put_word(image, 0);
	put_word(image, image->size - INDEX_SIZE);
	put_word(image, CODE_OFFSET - image->size);
	put_word(image, CODE_SIZE);
	put(image, input->next, input->left);
	set_word(image, entry, image->size - entry - 4);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct image image;
	static uintptr_t stack[256];
	recover_from_peeks();
	struct input input = {data, size};
	uint8_t choices = input_number(&input, 1);
	uintptr_t index = (uintptr_t)image.bytes,
		  pc = index + CODE_OFFSET + input_number(&input, 2);
	uint32_t damaged_at = input_number(&input, 1),
		 damage = input_number(&input, 4);
	memset(&image, 0, sizeof(image));
	image_build(&image, &input, choices & 1);
	if (choices & 2)
		set_word(&image, damaged_at, damage);

	struct cfi_rule rule;
	struct cfi_function function;
	cfi_find(PEEK_BY_LOAD, index, pc, &rule, &function);
	REQUIRE(rule.kind <= CFI_OUTERMOST);
	REQUIRE(rule.kind == CFI_NO_RULE ||
		pc - function.start < function.end - function.start);

	struct registers before = {0};
	for (size_t i = 0; i < lengthof(stack); i++)
		stack[i] = (uintptr_t)&stack[lengthof(stack) - 1 - i];
	for (int i = 0; i < REGISTER_PC; i++)
		before.value[i] = (uintptr_t)&stack[64 + i];
	before.value[REGISTER_PC] = pc;
	struct registers after = before;
	if (unwind_step(PEEK_BY_LOAD, &rule, &after) == UNWIND_FAILED)
		REQUIRE(memcmp(after.value, before.value,
			       sizeof(after.value)) == 0);
	return 0;
}
