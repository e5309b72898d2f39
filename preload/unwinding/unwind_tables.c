#include "preload/unwinding/unwind_tables.h"

#include "preload/unwinding/readable.h"

/* The only layout of .eh_frame_hdr that linkers write. Addresses are offsets from its start. */
struct table_index {
    uint8_t encodings[4];
    int32_t section;
    uint32_t row_count;
    struct index_row {
        int32_t function, fde;
    } rows[];
};

static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};

/* Offsets in an FDE or a CIE. */
enum { CIE_POINTER = 4, CIE_VERSION = 8, FDE_FUNCTION = 8, FDE_AUGMENTATION = 16, MIN_RECORD_BYTES = 12 };

static int32_t read_32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Of an executable with gaps between its segments, the loader gives the bounds of one segment at a time. */
static bool is_in_module(const struct mp_unwind_entry *entry, const void *address)
{
    struct dl_find_object other;
    return (address >= entry->object.dlfo_map_start && address < entry->object.dlfo_map_end) ||
           (_dl_find_object((void *)address, &other) == 0 &&
            other.dlfo_link_map == entry->object.dlfo_link_map);
}

/* An FDE or a CIE begins with its length. */
static bool find_record(const struct mp_unwind_entry *entry, const uint8_t *start,
                        struct mp_table_bytes *record)
{
    if (!is_in_module(entry, start) || !entry->is_readable((uintptr_t)start))
        return false;
    *record = (struct mp_table_bytes){start, start + sizeof(uint32_t) + (uint32_t)read_32(start)};
    if (record->end - start < MIN_RECORD_BYTES || !is_in_module(entry, record->end - 1))
        return false;
    for (uintptr_t page = ((uintptr_t)start | (MP_PAGE_BYTES - 1)) + 1; page < (uintptr_t)record->end;
         page += MP_PAGE_BYTES)
        if (!entry->is_readable(page))
            return false;
    return true;
}

/* libunwind uses it as an index unchecked. */
static bool has_known_return_register(struct mp_table_bytes cie)
{
    mp_table_skip(&cie, CIE_VERSION);
    uint64_t version = mp_table_take_number(&cie);
    while (mp_table_take_number(&cie)) /* the letters of the augmentation */
        continue;
    mp_table_skip(&cie, version >= 4 ? 2 : 0);
    mp_table_take_number(&cie); /* the two alignment factors */
    mp_table_take_number(&cie);
    return cie.start < cie.end && *cie.start <= MP_REGISTER_IP;
}

/* NULL unless it is laid out as compilers do. */
static const uint8_t *find_instructions(const struct mp_unwind_entry *entry, const uint8_t *function)
{
    struct mp_table_bytes fde = entry->fde;
    if (entry->cie.start[CIE_VERSION + 1] != 'z' ||
        fde.start + FDE_FUNCTION + read_32(fde.start + FDE_FUNCTION) != function)
        return NULL;
    mp_table_skip(&fde, FDE_AUGMENTATION);
    uint64_t augmentation_bytes = mp_table_take_number(&fde);
    mp_table_skip(&fde, augmentation_bytes);
    return fde.start;
}

bool mp_unwind_entry_find(struct mp_unwind_entry *entry, uintptr_t address, bool (*is_readable)(uintptr_t))
{
    *entry = (struct mp_unwind_entry){.is_readable = is_readable};
    if (_dl_find_object((void *)address, &entry->object) != 0)
        return false;
    const struct table_index *index = entry->object.dlfo_eh_frame;
    const uint8_t *base = entry->object.dlfo_eh_frame;
    if (!index || memcmp(index->encodings, usual_encodings, sizeof usual_encodings) != 0 || !index->row_count)
        return false;
    const struct index_row *row = index->rows, *last = row + index->row_count - 1;
    if (!is_in_module(entry, last) || !entry->is_readable((uintptr_t)last))
        return false;
    while (row < last) {
        const struct index_row *middle = row + (last - row + 1) / 2;
        if ((uintptr_t)(base + middle->function) <= address)
            row = middle;
        else
            last = middle - 1;
    }
    struct mp_table_bytes fde, cie;
    if (!find_record(entry, base + row->fde, &fde) ||
        !find_record(entry, fde.start + CIE_POINTER - read_32(fde.start + CIE_POINTER), &cie) ||
        !has_known_return_register(cie))
        return false;
    entry->row = (struct mp_table_bytes){(const uint8_t *)row, (const uint8_t *)(row + 1)};
    entry->fde = fde;
    entry->cie = cie;
    if (MP_SIGNS_RETURN_ADDRESSES)
        entry->first_instruction = entry->instruction = find_instructions(entry, base + row->function);
    return true;
}

static const uint8_t *next_instruction(struct mp_table_bytes rest)
{
    /* By opcode: a digit is that many bytes, n a number, and b a block with its length. */
    static const char operands[0x40][3] = {
        [0x01] = "4",  [0x02] = "1",  [0x03] = "2",  [0x04] = "4",  [0x05] = "nn", [0x06] = "n",
        [0x07] = "n",  [0x08] = "n",  [0x09] = "nn", [0x0c] = "nn", [0x0d] = "n",  [0x0e] = "n",
        [0x0f] = "b",  [0x10] = "nb", [0x11] = "nn", [0x12] = "nn", [0x13] = "n",  [0x14] = "nn",
        [0x15] = "nn", [0x16] = "nb", [0x2e] = "n",  [0x2f] = "nn"};
    enum { CFA_OFFSET = 2 }; /* of the three opcodes that are the top two bits alone, it has an operand */
    uint8_t opcode = *rest.start++;
    for (const char *kind = opcode >> 6 == CFA_OFFSET ? "n" : operands[opcode >> 6 ? 0 : opcode]; *kind;
         kind++) {
        uint64_t count = *kind == 'n' || *kind == 'b' ? mp_table_take_number(&rest) : (uint64_t)(*kind - '0');
        mp_table_skip(&rest, *kind == 'n' ? 0 : count);
    }
    return rest.start;
}

/*
 * libunwind before 1.7 rejects the instructions which say that the return address is signed. The shim strips
 * every signature anyway, so they become DW_CFA_nop.
 */
static void hide_signing(struct mp_unwind_entry *entry, const uint8_t *word, uint8_t *copy)
{
    enum { NEGATE_RA_STATE_WITH_PC = 0x2c, NEGATE_RA_STATE = 0x2d };
    if (word < entry->last_word)
        entry->instruction = entry->first_instruction;
    entry->last_word = word;
    const uint8_t *end = entry->fde.end;
    while (entry->instruction < word)
        entry->instruction = next_instruction((struct mp_table_bytes){entry->instruction, end});
    for (const uint8_t *next = entry->instruction; next < end && next < word + sizeof(uint64_t);
         next = next_instruction((struct mp_table_bytes){next, end}))
        if (*next == NEGATE_RA_STATE || *next == NEGATE_RA_STATE_WITH_PC)
            copy[next - word] = 0;
}

static bool overlaps(struct mp_table_bytes bytes, const uint8_t *word)
{
    return word < bytes.end && word + sizeof(uint64_t) > bytes.start;
}

bool mp_unwind_entry_read(struct mp_unwind_entry *entry, uintptr_t address, uint64_t *word)
{
    const uint8_t *bytes = (const uint8_t *)address;
    bool is_in_fde = overlaps(entry->fde, bytes);
    if (address % sizeof *word || !(is_in_fde || overlaps(entry->cie, bytes) || overlaps(entry->row, bytes)))
        return false;
    memcpy(word, bytes, sizeof *word);
    if (is_in_fde && entry->first_instruction)
        hide_signing(entry, bytes, (uint8_t *)word);
    return true;
}
