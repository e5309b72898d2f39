/* Finds the part of a unit that -gsplit-dwarf left outside the binary: in a .dwp package or a .dwo file. */
#ifndef MP_SYMBOLS_SPLIT_UNITS_H
#define MP_SYMBOLS_SPLIT_UNITS_H

#include <elfutils/libdw.h>

#include "core/symbols/elf_file.h"

struct mp_split_units;

/* `file` has the skeleton units, and `packages` lists struct mp_elf_file. Both must outlive the result. */
struct mp_split_units *mp_split_units_new(const struct mp_elf_file *file, const GPtrArray *packages);
void mp_split_units_free(struct mp_split_units *units);

/* The root of the unit's entries, which lives as long as `units`: `unit` itself if nothing else is found. */
Dwarf_Die mp_split_units_root(struct mp_split_units *units, Dwarf_Die *unit);

#endif
