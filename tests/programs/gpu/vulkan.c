/* memprof/vulkan.h on a real driver. The GPU is two frames behind, so reusing a query too soon would show. */
#include <memprof/vulkan.h>

#include "gpu/device.h"
#include "header/scenario.h"

enum { FRAMES = 20, LAG = COMMAND_BUFFERS - 1 };

static VkResult get_results(VkDevice from, VkQueryPool pool, uint32_t first, uint32_t count, size_t size,
                            void *results, VkDeviceSize stride, VkQueryResultFlags flags)
{
    CHECK(!(flags & VK_QUERY_RESULT_WAIT_BIT));
    return vkGetQueryPoolResults(from, pool, first, count, size, results, stride, flags);
}

static int has_only_khr;

static PFN_vkVoidFunction load(VkDevice from, const char *name)
{
    if (has_only_khr && strstr(name, "vkGetCalibratedTimestamps"))
        return strstr(name, "KHR") ? vkGetDeviceProcAddr(from, "vkGetCalibratedTimestampsEXT") : NULL;
    return strcmp(name, "vkGetQueryPoolResults") == 0 ? (PFN_vkVoidFunction)get_results
                                                      : vkGetDeviceProcAddr(from, name);
}

static void draw_frames(int modern)
{
    start_vulkan(modern);
    const memprof_vk_setup setup = {
        "queue", device, load, 1, 64, modern ? NULL : queue, modern ? NULL : command_buffers[0]};
    memprof_vk *vk = memprof_vk_create(&setup);
    for (int frame = 0; frame < FRAMES + LAG; frame++) {
        if (frame < FRAMES) {
            VkCommandBuffer commands = begin_commands(frame);
            memprof_vk_collect(vk, modern ? NULL : commands);
            MEMPROF_VK_ZONE(vk, commands, "scene");
            for (int pass = 0; pass < 2; pass++) {
                MEMPROF_VK_ZONE_COLOR(vk, commands, "pass", 0xff0000);
                fill(commands);
            }
        }
        if (frame >= LAG)
            run_commands(frame - LAG);
        MEMPROF_FRAME();
    }
    CHECK(!vk || vk->slots.highest < 3 * FRAMES / 2);
    memprof_vk_destroy(vk);
}

static void basic(void)
{
    draw_frames(0);
}

static void modern(void)
{
    draw_frames(1);
}

static void khr(void)
{
    has_only_khr = 1;
    draw_frames(1);
}

SCENARIOS({"basic", basic}, {"modern", modern}, {"khr", khr})
