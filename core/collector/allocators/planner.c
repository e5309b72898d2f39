#include "core/collector/allocators/planner.h"

#include <dlfcn.h>
#include <string.h>

#include "core/symbols/code.h"

struct plug_in {
    mp_detour_planner *plan;
    char *failure;
    GMutex lock; /* the disassembler sets up its tables without one */
};

static void load(struct plug_in *plug_in)
{
    g_autofree char *collector = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(collector ? collector : "/");
    g_autofree char *path = g_build_filename(folder, "detours.so", NULL);
    void *library = dlopen(path, RTLD_NOW);
    plug_in->plan = library ? (mp_detour_planner *)dlsym(library, "mp_detour_plan") : NULL;
    plug_in->failure = plug_in->plan ? NULL : g_strdup(dlerror());
}

const char *mp_planner_plan(struct mp_detour *detour, const uint8_t *code, uint8_t slot[MP_DETOUR_SLOT_BYTES])
{
    static struct plug_in plug_in;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&plug_in.lock);
    if (!plug_in.plan && !plug_in.failure)
        load(&plug_in);
    return plug_in.plan ? plug_in.plan(detour, code, slot) : plug_in.failure;
}

const char *mp_planner_plan_in_file(struct mp_detour *detour, struct mp_module *module, uint64_t bias,
                                    uint8_t slot[MP_DETOUR_SLOT_BYTES])
{
    uint64_t start = detour->function - bias, size_bytes = detour->size_bytes;
    const uint8_t *code = size_bytes <= UINT32_MAX ? mp_module_code(module, start, start + size_bytes) : NULL;
    if (!code)
        return "its code is not in the file";
    /* Old linkers gave a library the address of its first function there. */
    if (start == mp_module_start_address(module) && mp_module_find_function(module, "_start") == start)
        return "the program begins there, so it has no caller";
    g_autofree uint8_t *padded = g_malloc0(size_bytes + MP_DETOUR_PADDING_BYTES);
    size_t padding_bytes = MP_DETOUR_PADDING_BYTES;
    while (padding_bytes && !mp_module_code(module, start, start + size_bytes + padding_bytes))
        padding_bytes--;
    memcpy(padded, code, size_bytes + padding_bytes);
    return mp_planner_plan(detour, padded, slot);
}
