/* Zones that are named while they run. */
#include <tracy/Tracy.hpp>

#include "header/scenario.h"

SITE void load([[maybe_unused]] const char *path, size_t size)
{
    ZoneScoped;
    ZoneName(path, strlen(path));
    keep(malloc(size));
    ZoneNamedN(inner, "decode", true);
    keep(malloc(1));
}

static void *load_level(void *)
{
    ZoneScopedN("level");
    load("music/a.ogg", 100);
    load("music/b.ogg", 2000);
    load("music/a.ogg", 100);
    load("map", 30000);
    return nullptr;
}

static void assets()
{
    run_threads(2, load_level);
}

static void named_late()
{
    ZoneScopedN("request");
    keep(malloc(5));
    {
        ZoneScopedN("parse");
    }
    ZoneName("GET", 3);
    ZoneNamedN(inner, "reply", true);
    ZoneName("GET /index", 10);
    keep(malloc(70));
}

static void serial_numbers()
{
    for (int i = 0; i < 50000; i++) {
        ZoneScopedN("frame");
        ZoneNameF("frame %d", i);
        ZoneNamedN(inner, "draw", true);
    }
    load("map", 7);
}

SCENARIOS({"assets", assets}, {"named_late", named_late}, {"serial_numbers", serial_numbers})
