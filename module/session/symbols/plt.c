/* Names PLT stubs by the slots that they jump through. Any ordinary thread. */
#include "session/symbols/plt.h"

#include "base/text.h"
#include "reading/unwind/machine_code.h"
#include "session/symbols/ranges.h"

#include "session/symbols/libdw.h"

/** Collects each slot's address, with the index of its symbol as the value. */
static bool
slots_read(struct ranges *slots, Elf *elf, const char *section_name)
{
	GElf_Shdr header;
	Elf_Data *data = libdw.elf_getdata(
		elf_find_section(elf, section_name, &header), NULL);
	GElf_Rela slot;
	for (int i = 0; libdw.gelf_getrela(data, i, &slot) != NULL; i++) {
		uint32_t type = GELF_R_TYPE(slot.r_info);
		if ((type == ARCH_JUMP_SLOT || type == ARCH_GLOBAL_SLOT) &&
		    !ranges_add(slots, slot.r_offset, slot.r_offset + 1,
				GELF_R_SYM(slot.r_info)))
			return false;
	}
	return true;
}

static bool
stubs_visit(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
	    const struct ranges *slots, plt_visitor *visit, void *context)
{
	GElf_Shdr names;
	Elf_Data *symbols = libdw.elf_getdata(
		elf_find_section(elf, ".dynsym", &names), NULL);
	Elf_Data *code = libdw.elf_rawdata(section, NULL);
	if (code == NULL || code->d_buf == NULL)
		return true;
	size_t size = header->sh_entsize == 8 ? 8 : 16;
	for (size_t at = 0; at + size <= code->d_size; at += size) {
		uint64_t start = header->sh_addr + at;
		const struct range *slot = ranges_find(
			slots,
			code_plt_slot((char *)code->d_buf + at, size, start));
		GElf_Sym symbol;
		if (slot == NULL || libdw.gelf_getsym(symbols, (int)slot->value,
						      &symbol) == NULL)
			continue;
		const char *name =
			libdw.elf_strptr(elf, names.sh_link, symbol.st_name);
		if (name != NULL && !visit(context, start, size, name))
			return false;
	}
	return true;
}

bool
plt_visit(Elf *elf, plt_visitor *visit, void *context)
{
	GElf_Ehdr file;
	if (libdw.gelf_getehdr(elf, &file) == NULL ||
	    file.e_machine != ARCH_ELF_MACHINE)
		return true;
	struct ranges slots = {0};
	bool ok = slots_read(&slots, elf, ".rela.plt") &&
		  slots_read(&slots, elf, ".rela.dyn");
	ranges_sort(&slots);
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;
	while (ok &&
	       (name = elf_next_section(elf, &section, &header)) != NULL) {
		if (text_starts_with(name, ".plt"))
			ok = stubs_visit(elf, section, &header, &slots, visit,
					 context);
	}
	ranges_destroy(&slots);
	return ok;
}
