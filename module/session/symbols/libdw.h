/* The functions of libdw and of its libelf. Any ordinary thread. */
#pragma once

#include <elfutils/libdwelf.h>
#include <gelf.h>

#include "base/os/library.h"

#define LIBDW_FUNCTIONS(X)                                                     \
	X(dwarf_attr)                                                          \
	X(dwarf_attr_integrate)                                                \
	X(dwarf_begin_elf)                                                     \
	X(dwarf_child)                                                         \
	X(dwarf_cu_die)                                                        \
	X(dwarf_cu_getdwarf)                                                   \
	X(dwarf_decl_line)                                                     \
	X(dwarf_diecu)                                                         \
	X(dwarf_diename)                                                       \
	X(dwarf_dieoffset)                                                     \
	X(dwarf_end)                                                           \
	X(dwarf_errmsg)                                                        \
	X(dwarf_errno)                                                         \
	X(dwarf_formref_die)                                                   \
	X(dwarf_formstring)                                                    \
	X(dwarf_formudata)                                                     \
	X(dwarf_getelf)                                                        \
	X(dwarf_hasattr)                                                       \
	X(dwarf_hasattr_integrate)                                             \
	X(dwarf_haspc)                                                         \
	X(dwarf_new_oom_handler)                                               \
	X(dwarf_nextcu)                                                        \
	X(dwarf_offdie)                                                        \
	X(dwarf_ranges)                                                        \
	X(dwarf_setalt)                                                        \
	X(dwarf_siblingof)                                                     \
	X(dwarf_srclang)                                                       \
	X(dwarf_tag)                                                           \
	X(dwelf_elf_gnu_build_id)                                              \
	X(dwelf_elf_gnu_debuglink)                                             \
	X(elf_begin)                                                           \
	X(elf_end)                                                             \
	X(elf_getdata)                                                         \
	X(elf_getdata_rawchunk)                                                \
	X(elf_getscn)                                                          \
	X(elf_getshdrnum)                                                      \
	X(elf_getshdrstrndx)                                                   \
	X(elf_kind)                                                            \
	X(elf_memory)                                                          \
	X(elf_ndxscn)                                                          \
	X(elf_nextscn)                                                         \
	X(elf_rawdata)                                                         \
	X(elf_strptr)                                                          \
	X(elf_version)                                                         \
	X(gelf_getehdr)                                                        \
	X(gelf_getphdr)                                                        \
	X(gelf_getrela)                                                        \
	X(gelf_getshdr)                                                        \
	X(gelf_getsym)                                                         \
	X(gelf_getversym)                                                      \
	X(gelf_update_shdr)

/** To be called only once libdw_load() has succeeded. */
extern struct libdw {
	LIBDW_FUNCTIONS(LIBRARY_POINTER)
	/** Present wherever libelf itself can read zstd, or the host can. */
	size_t (*ZSTD_estimateDCtxSize)(void);
	void *(*ZSTD_initStaticDCtx)(void *workspace, size_t size);
	size_t (*ZSTD_decompressDCtx)(void *context, void *out, size_t size,
				      const void *packed, size_t packed_size);
} libdw;

int
libdw_load(struct error *error);
