/* The layout is that of pcHeader, moduledata and _func in Go's runtime/symtab.go and runtime/runtime2.go. */
#include "core/symbols/go_table.h"

#include <string.h>

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

/* Offsets in a function's record. */
enum {
    NAME = 4,
    FILE_STEPS = 20,
    LINE_STEPS = 24,
    DATA_COUNT = 28,
    UNIT = 32,
    DATA_1_18 = 40,
    DATA_1_20 = 44
};

enum { INLINED_CALL_DATA = 2 };

struct go_table {
    struct {
        uint32_t magic;
        uint8_t padding[2], instruction_bytes, pointer_bytes;
        uint64_t function_count, file_count, text_start;
        uint64_t names, units, files, steps, functions; /* offsets in the table */
    } header;
    const uint8_t *bytes;
    size_t size;
};

/* 0 past the end. */
static uint32_t word_at(const struct go_table *table, uint64_t offset)
{
    uint32_t word = 0;
    if (offset <= table->size - sizeof word)
        memcpy(&word, table->bytes + offset, sizeof word);
    return word;
}

static const char *string_at(const struct go_table *table, uint64_t offset)
{
    bool ends = offset < table->size && memchr(table->bytes + offset, '\0', table->size - offset);
    return ends ? (const char *)table->bytes + offset : NULL;
}

static uint32_t read_varint(const struct go_table *table, uint64_t *offset)
{
    uint32_t number = 0;
    for (int shift = 0; shift < 32 && *offset < table->size; shift += 7) {
        uint8_t byte = table->bytes[(*offset)++];
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* Follows the steps that the word at `field` points to, `distance` bytes into a function. -1 for no value. */
static int32_t value_at(const struct go_table *table, uint64_t field, uint64_t distance)
{
    if (word_at(table, field) == 0)
        return -1;
    uint64_t offset = table->header.steps + word_at(table, field), covered = 0;
    uint32_t value = UINT32_MAX;
    while (covered <= distance) {
        uint32_t change = read_varint(table, &offset);
        if (offset >= table->size || (change == 0 && covered > 0))
            return -1;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        covered += (uint64_t)read_varint(table, &offset) * table->header.instruction_bytes;
    }
    return (int32_t)value;
}

/* The index holds a start and the offset of a record for each function, then the end of the last. */
static bool find_record(const struct go_table *table, uint64_t text_offset, uint64_t *record)
{
    const uint64_t index = table->header.functions, entry_bytes = 2 * sizeof(uint32_t);
    uint64_t low = 0, high = (uint32_t)table->header.function_count + UINT64_C(1);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (word_at(table, index + middle * entry_bytes) <= text_offset)
            low = middle + 1;
        else
            high = middle;
    }
    *record = index + word_at(table, index + low * entry_bytes - sizeof(uint32_t));
    return low > 0 && low <= table->header.function_count;
}

uint64_t mp_go_table_text_start(const uint8_t *module_bytes, size_t size)
{
    enum { TEXT_OFFSET = 22 * sizeof(uint64_t) };
    uint64_t start = 0;
    if (size >= TEXT_OFFSET + sizeof start)
        memcpy(&start, module_bytes + TEXT_OFFSET, sizeof start);
    return start;
}

bool mp_go_table_find(const uint8_t *bytes, size_t size, uint64_t text_start, uint64_t address,
                      struct mp_go_location *location)
{
    struct go_table table = {.bytes = bytes, .size = size};
    if (size < sizeof table.header)
        return false;
    memcpy(&table.header, bytes, sizeof table.header);
    if (table.header.text_start)
        text_start = table.header.text_start;
    uint64_t text_offset = address - text_start, record;
    /* Some linkers leave the start of the text for the loader to fill in. */
    if ((table.header.magic != MAGIC_1_18 && table.header.magic != MAGIC_1_20) || text_start == 0 ||
        !find_record(&table, text_offset, &record))
        return false;
    *location = (struct mp_go_location){
        .function = string_at(&table, table.header.names + word_at(&table, record + NAME))};

    uint64_t distance = text_offset - word_at(&table, record);
    uint64_t data = record + (table.header.magic == MAGIC_1_18 ? DATA_1_18 : DATA_1_20);
    bool inlined = word_at(&table, record + DATA_COUNT) > INLINED_CALL_DATA &&
                   value_at(&table, data + INLINED_CALL_DATA * sizeof(uint32_t), distance) >= 0;
    int32_t file = value_at(&table, record + FILE_STEPS, distance);
    if (!inlined && file >= 0) {
        uint64_t entry =
            table.header.units + (word_at(&table, record + UNIT) + (uint64_t)file) * sizeof(uint32_t);
        location->file = string_at(&table, table.header.files + word_at(&table, entry));
        location->line = value_at(&table, record + LINE_STEPS, distance);
    }
    return location->function != NULL;
}
