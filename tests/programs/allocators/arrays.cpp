// Fills blocks from reallocarray with words that glibc would take for a chunk's size, and checks them all.
#include "common.h"

enum { BLOCKS = 64, WORDS = 4, PATTERN = 0x72 };

SITE size_t *fill()
{
    auto *block = static_cast<size_t *>(keep(reallocarray(nullptr, WORDS, sizeof(size_t))));
    for (int i = 0; i < WORDS; i++)
        block[i] = PATTERN;
    return block;
}

int main()
{
    static size_t *blocks[BLOCKS];
    checkpoint("ready");
    for (size_t *&block : blocks)
        block = fill();
    for (int i = 0; i < BLOCKS; i += 2) {
        free(blocks[i]);
        blocks[i] = fill();
    }
    for (const size_t *block : blocks)
        for (int i = 0; i < WORDS; i++)
            CHECK(block[i] == PATTERN);
    checkpoint("done");
}
