/* Leaks that come in different ways, each with sizes of its own, for suppressions to tell apart. */
#include <vector>

#include "common.h"

struct Link {
    Link *next;
    void *data;
};

static inline __attribute__((always_inline)) void *inlined_helper(size_t size)
{
    return keep(malloc(size));
}

SITE void *descend(int depth, size_t size)
{
    return keep(depth ? descend(depth - 1, size) : inlined_helper(size));
}

SITE void load_fonts()
{
    descend(20, 101);
    keep(strdup("a name of 23 characters"));
}

SITE void load_level()
{
    descend(20, 102);
}

namespace audio
{
OPAQUE Link *open_channel(size_t size)
{
    return static_cast<Link *>(keep(calloc(1, size)));
}
} // namespace audio

SITE void fill(Link *link, size_t size)
{
    link->data = keep(malloc(size));
}

SITE Link *open_file(size_t size)
{
    return static_cast<Link *>(keep(realloc(keep(malloc(1)), size)));
}

/* `fill` gives blocks to a channel, to a file, to a file that a channel holds, and to both. */
SITE void hold_others()
{
    Link *links[] = {audio::open_channel(201), open_file(202), open_file(203), open_file(204)};
    for (Link *link : links)
        link->next = nullptr;
    for (size_t i = 0; i < 3 + static_cast<size_t>(links[0] == nullptr); i++)
        fill(links[i], 301 + i);
    links[0]->next = links[2];
    links[3]->data = links[0]->data;
    for (Link *link : links)
        keep(link);
}

SITE void use_other_entry_points()
{
    void *aligned;
    CHECK(posix_memalign(&aligned, 64, 401) == 0);
    keep(new char[402]);
    keep(new std::vector<char>(403));
    keep(reallocarray(nullptr, 1, 404));
    keep(aligned_alloc(64, 448));
    char *text;
    CHECK(asprintf(&text, "%405d", 0) > 0);
}

static void *on_thread(void *)
{
    keep(malloc(501));
    return nullptr;
}

SITE void wipe_stack()
{
    char area[1 << 14];
    explicit_bzero(area, sizeof area);
}

#ifdef BUILT_IN
extern "C" const char *__lsan_default_suppressions()
{
    return "# Known\nleak:load_fonts\nleak:open_channel\n";
}
#endif

int main(int argc, char **argv)
{
    load_fonts();
    load_level();
    hold_others();
    use_other_entry_points();
    run_threads(1, on_thread);
    wipe_stack();
    if (argc > 1 && fork() == 0)
        execv(argv[1], argv + 1);
    wait(nullptr);
    return 0;
}
