#include "core/symbols/line_header.h"

#include <dwarf.h>

struct parser {
    const struct mp_line_sections *sections;
    struct mp_dwarf_reader bytes;
    unsigned offset_bytes;
};

struct field {
    uint64_t number;
    const char *text;
};

static struct field string_in(struct parser *parser, struct mp_dwarf_reader section)
{
    mp_dwarf_take(&section, mp_dwarf_fixed(&parser->bytes, parser->offset_bytes));
    return (struct field){.text = mp_dwarf_string(&section)};
}

static struct field read_field(struct parser *parser, uint64_t form)
{
    struct mp_dwarf_reader *bytes = &parser->bytes;
    switch (form) {
    case DW_FORM_string:
        return (struct field){.text = mp_dwarf_string(bytes)};
    case DW_FORM_line_strp:
        return string_in(parser, parser->sections->line_strings);
    case DW_FORM_strp:
        return string_in(parser, parser->sections->strings);
    case DW_FORM_udata:
        return (struct field){.number = mp_dwarf_leb128(bytes, false)};
    case DW_FORM_data1:
        return (struct field){.number = mp_dwarf_fixed(bytes, 1)};
    case DW_FORM_data2:
        return (struct field){.number = mp_dwarf_fixed(bytes, 2)};
    case DW_FORM_data4:
        return (struct field){.number = mp_dwarf_fixed(bytes, 4)};
    case DW_FORM_data8:
        return (struct field){.number = mp_dwarf_fixed(bytes, 8)};
    case DW_FORM_data16:
        mp_dwarf_take(bytes, 16);
        break;
    case DW_FORM_block:
        mp_dwarf_take(bytes, mp_dwarf_leb128(bytes, false));
        break;
    default: /* its size is unknown, so nothing after it can be read */
        bytes->at = bytes->end;
    }
    return (struct field){0};
}

/* Folders are listed like files, and have none of their own. */
static void add_entry(GArray *entries, const char *name, const GArray *folders, uint64_t folder)
{
    struct mp_line_file entry = {.name = name};
    if (folders && folder < folders->len)
        entry.folder = g_array_index(folders, struct mp_line_file, folder).name;
    g_array_append_val(entries, entry);
}

/* From version 5 on, a list starts with the content and form of each of its entries' fields. */
static void read_described_list(struct parser *parser, GArray *entries, const GArray *folders)
{
    struct mp_dwarf_reader *bytes = &parser->bytes;
    int field_count = mp_dwarf_byte(bytes);
    const struct mp_dwarf_reader description = *bytes;
    for (int i = 0; i < 2 * field_count; i++)
        mp_dwarf_leb128(bytes, false);
    for (uint64_t left = mp_dwarf_leb128(bytes, false); left && field_count && bytes->at < bytes->end;
         left--) {
        struct mp_dwarf_reader fields = description;
        const char *name = NULL;
        uint64_t folder = 0;
        for (int i = 0; i < field_count; i++) {
            uint64_t content = mp_dwarf_leb128(&fields, false);
            struct field field = read_field(parser, mp_dwarf_leb128(&fields, false));
            if (content == DW_LNCT_path)
                name = field.text;
            else if (content == DW_LNCT_directory_index)
                folder = field.number;
        }
        add_entry(entries, name, folders, folder);
    }
}

static void read_old_lists(struct mp_dwarf_reader *bytes, GArray *folders, GArray *files)
{
    for (const char *name; (name = mp_dwarf_string(bytes)) && *name;)
        add_entry(folders, name, NULL, 0);
    for (const char *name; (name = mp_dwarf_string(bytes)) && *name;) {
        add_entry(files, name, folders, mp_dwarf_leb128(bytes, false));
        mp_dwarf_leb128(bytes, false); /* its time */
        mp_dwarf_leb128(bytes, false); /* its size */
    }
}

struct mp_line_header mp_line_header_read(const struct mp_line_sections *sections, uint64_t offset,
                                          const char *unit_folder)
{
    struct mp_line_header header = {.files = g_array_new(FALSE, FALSE, sizeof(struct mp_line_file))};
    struct parser parser = {.sections = sections, .offset_bytes = 4};
    struct mp_dwarf_reader rest = sections->tables;
    mp_dwarf_take(&rest, offset);
    uint64_t size = mp_dwarf_fixed(&rest, 4);
    if (size == DWARF3_LENGTH_64_BIT) {
        parser.offset_bytes = 8;
        size = mp_dwarf_fixed(&rest, 8);
    }
    struct mp_dwarf_reader table = mp_dwarf_take(&rest, size);
    uint64_t version = mp_dwarf_fixed(&table, 2);
    if (version >= 5)
        mp_dwarf_take(&table, 2); /* the sizes of addresses and segments */
    parser.bytes = mp_dwarf_take(&table, mp_dwarf_fixed(&table, parser.offset_bytes));

    struct mp_dwarf_reader *bytes = &parser.bytes;
    header.instruction_bytes = mp_dwarf_byte(bytes);
    mp_dwarf_take(bytes, version >= 4 ? 2 : 1); /* operations in an instruction, and default_is_stmt */
    header.line_base = (int8_t)mp_dwarf_byte(bytes);
    header.line_range = mp_dwarf_byte(bytes);
    header.opcode_base = mp_dwarf_byte(bytes);
    header.operand_counts = mp_dwarf_take(bytes, header.opcode_base - 1).at;
    if (version < 2 || version > 5 || header.line_range == 0 || bytes->at == bytes->end)
        return header;

    header.program = table;
    g_autoptr(GArray) folders = g_array_new(FALSE, FALSE, sizeof(struct mp_line_file));
    if (version == 5) {
        read_described_list(&parser, folders, NULL);
        read_described_list(&parser, header.files, folders);
    } else {
        add_entry(folders, unit_folder, NULL, 0);
        add_entry(header.files, NULL, NULL, 0);
        read_old_lists(bytes, folders, header.files);
    }
    return header;
}
