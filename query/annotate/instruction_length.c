#include "query/annotate/instruction_length.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_PREFIXES = 4, MAX_BYTES = 15 };
enum { VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62, ESCAPE = 0x0f };
enum opcode_map { MAP_0F = 1, MAP_0F38, MAP_0F3A };

static bool is_prefix(uint8_t byte)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
    bool rex = (byte & 0xf0) == 0x40;
    return rex || memchr(prefixes, byte, sizeof prefixes);
}

/* The ModRM byte, the SIB byte and the displacement. */
static size_t operand_length(const uint8_t *operand)
{
    enum { NO_DISPLACEMENT, DISPLACEMENT_8, DISPLACEMENT_32, REGISTER };
    enum { HAS_SIB = 4, NO_BASE = 5 };
    int mode = operand[0] >> 6;
    if (mode == REGISTER)
        return 1;
    size_t length = (operand[0] & 7) == HAS_SIB ? 2 : 1;
    if (mode == DISPLACEMENT_8)
        return length + 1;
    return mode == DISPLACEMENT_32 || (operand[length - 1] & 7) == NO_BASE ? length + 4 : length;
}

static bool has_immediate(int map, uint8_t opcode)
{
    static const uint8_t in_0f[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    return map == MAP_0F3A || (map == MAP_0F && memchr(in_0f, opcode, sizeof in_0f));
}

size_t mp_x86_unknown_length(const uint8_t *code, size_t available)
{
    uint8_t bytes[MAX_BYTES] = {0};
    memcpy(bytes, code, MIN(available, sizeof bytes));
    size_t at = 0;
    while (at < MAX_PREFIXES && is_prefix(bytes[at]))
        at++;
    int map = MAP_0F;
    if (bytes[at] == VEX2) {
        at += 2;
    } else if (bytes[at] == VEX3 || bytes[at] == EVEX) {
        map = bytes[at + 1] & 7;
        at += bytes[at] == EVEX ? 4 : 3;
    } else if (bytes[at] == ESCAPE && (bytes[at + 1] == 0x38 || bytes[at + 1] == 0x3a)) {
        map = bytes[at + 1] == 0x38 ? MAP_0F38 : MAP_0F3A;
        at += 2;
    } else if (bytes[at] == ESCAPE) {
        at += 1;
    } else {
        return 1;
    }
    size_t length = at + 1 + operand_length(bytes + at + 1) + has_immediate(map, bytes[at]);
    return length <= MIN(available, MAX_BYTES) ? length : 1;
}
