#include "preload/unwinding/module_table.h"

#include "preload/session/process.h"

struct loaded_module {
    void *_Atomic start; /* NULL: this entry is free */
    const struct link_map *link_map;
    uintptr_t bias;
    uint32_t id, first_range, range_count;
};

/* Index 0 stands for code in no file. */
static struct loaded_module modules[1 << MP_MODULE_INDEX_BITS];
static _Atomic uint32_t module_end = 1;

_Atomic uint64_t mp_module_table_generation = 1;

static bool ask_collector(struct loaded_module *module)
{
    struct mp_request *request = mp_process_request(MP_REQUEST_MODULE, module->link_map->l_name);
    if (!request)
        return false;
    request->body.module.address = (uintptr_t)module->link_map->l_ld;
    bool answered = mp_request_send(mp_control, request);
    module->id = request->body.module.id;
    module->first_range = request->body.module.first_range;
    module->range_count = request->body.module.range_count;
    mp_request_end(request);
    return answered && (uint64_t)module->first_range + module->range_count <= MP_MAX_WRAPPER_RANGES;
}

uint32_t mp_module_table_index(const struct dl_find_object *object)
{
    uint32_t index = module_end;
    for (uint32_t i = 1; i < module_end; i++) {
        if (!modules[i].start)
            index = i;
        else if (modules[i].link_map == object->dlfo_link_map)
            return i;
    }
    if (index == sizeof modules / sizeof *modules)
        return 0;
    struct loaded_module *module = &modules[index];
    module->link_map = object->dlfo_link_map;
    module->bias = object->dlfo_link_map->l_addr;
    if (!ask_collector(module))
        return 0;
    module->start = object->dlfo_map_start;
    if (index == module_end)
        module_end++;
    return index;
}

bool mp_module_table_is_wrapper(uint32_t index, uintptr_t address)
{
    const struct loaded_module *module = &modules[index];
    const struct mp_wrapper_range *ranges = mp_control->wrapper_ranges + module->first_range;
    uint64_t offset = address - module->bias;
    for (uint32_t low = 0, high = module->range_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (offset < ranges[middle].start)
            high = middle;
        else if (offset >= ranges[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

uint64_t mp_module_table_frame(uint32_t index, uintptr_t address)
{
    uint64_t offset = (address - modules[index].bias) & ((UINT64_C(1) << MP_MODULE_SHIFT) - 1);
    return (uint64_t)modules[index].id << MP_MODULE_SHIFT | offset;
}

static bool is_unloaded(const struct loaded_module *module)
{
    void *start = module->start;
    struct dl_find_object object;
    return start && (_dl_find_object(start, &object) != 0 || object.dlfo_link_map != module->link_map);
}

bool mp_module_table_any_unloaded(void)
{
    for (uint32_t i = 1; i < module_end; i++)
        if (is_unloaded(&modules[i]))
            return true;
    return false;
}

void mp_module_table_drop_unloaded(void)
{
    for (uint32_t i = 1; i < module_end; i++)
        if (is_unloaded(&modules[i]))
            modules[i].start = NULL;
    mp_module_table_generation++;
    mp_control->epoch++;
}
