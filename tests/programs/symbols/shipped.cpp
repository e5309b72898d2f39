// A program whose sites and pools cannot be known without its names. Its argument is the number of rounds.
#include <map>
#include <memprof.h>
#include <string>
#include <sys/mman.h>
#include <vector>

#include "common.h"

static std::vector<void *> textures;

static OPAQUE void *my_alloc(size_t size)
{
    return keep(malloc(size));
}

static inline void *decode_texture(size_t size)
{
    return keep(my_alloc(size));
}

static OPAQUE void load_level(int round)
{
    MEMPROF_ZONE("load");
    for (int i = 0; i < 3; i++)
        textures.push_back(decode_texture(10000 + round % 50));
    textures.back() = keep(realloc(textures.back(), 30000));
}

static OPAQUE void unload_level()
{
    memprof_tag(textures.front(), "evicted");
    for (void *texture : textures)
        free(texture);
    textures.clear();
}

static OPAQUE size_t count_words(int round)
{
    std::map<std::string, std::vector<int>> words;
    for (int i = 0; i < 20; i++)
        words[std::string(30 + (i + round) % 7, 'a')].push_back(i);
    return words.size();
}

static OPAQUE void forget()
{
    for (int i = 0; i < 5; i++)
        my_alloc(123);
    CHECK(mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    static char slot[16];
    memprof_track_alloc("slots", slot, sizeof slot);
    memprof_track_free("slots", slot);
    memprof_track_free("slots", slot);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    forget();
    for (int round = 0; round < strtol(argv[1], nullptr, 10); round++) {
        load_level(round);
        CHECK(count_words(round) == 7);
        if (round % 4 == 3)
            unload_level();
        MEMPROF_FRAME();
    }
    return 0;
}
