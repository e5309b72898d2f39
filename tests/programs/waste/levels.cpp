// Plays three levels. Unloading one forgets its listeners, which hold textures; the first also fills a cache.
#include <memory>
#include <vector>

#include "common.h"
#include "memprof.h"

struct Texture {
    std::vector<char> pixels;
    OPAQUE explicit Texture(size_t size) : pixels(size)
    {
    }
};

struct Listener {
    std::shared_ptr<Texture> icon;
};

struct Events {
    std::vector<Listener> listeners;
};

Events g_events;
std::vector<char> g_fonts;
std::vector<std::shared_ptr<Texture>> g_level;

SITE void load_fonts()
{
    g_fonts.resize(900000);
}

SITE void load_level(int number)
{
    if (g_fonts.empty())
        load_fonts();
    for (int i = 0; i < 10; i++)
        g_level.push_back(std::make_shared<Texture>(number * 100000));
    g_events.listeners.push_back({g_level[0]});
}

SITE void unload_level()
{
    std::vector<std::shared_ptr<Texture>>().swap(g_level);
}

int main()
{
    g_events.listeners.reserve(3);
    for (int number = 1; number <= 3; number++) {
        memprof_message("load");
        load_level(number);
        unload_level();
        memprof_snapshot("unloaded");
        MEMPROF_FRAME();
    }
}
