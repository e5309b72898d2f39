/*
 * GPU zones for Vulkan. It calls no function of the loader directly, and after creation never waits for the
 * GPU. Several threads may use one memprof_vk. Every function accepts NULL, which is what creation returns
 * without the shim or without a timer.
 */
#ifndef MEMPROF_VULKAN_H
#define MEMPROF_VULKAN_H

#include <vulkan/vulkan.h>

#include "gpu_slots.h"

typedef struct memprof_vk_setup {
    const char *name;
    VkDevice device;
    PFN_vkGetDeviceProcAddr get_device_proc_addr;
    float timestamp_period;        /* from VkPhysicalDeviceLimits */
    uint32_t timestamp_valid_bits; /* from VkQueueFamilyProperties */
    /*
     * Creation records `commands` up to three times, submits it to `queue` and waits for it. With the
     * hostQueryReset feature enabled, both may be null.
     */
    VkQueue queue;
    VkCommandBuffer commands;
} memprof_vk_setup;

typedef struct memprof_vk {
    memprof_slots_ slots;
    memprof_vk_setup setup;
    VkQueryPool pool;
    PFN_vkCmdWriteTimestamp write_timestamp;
    PFN_vkCmdResetQueryPool reset_in_commands;
    PFN_vkResetQueryPoolEXT reset_on_host;
    PFN_vkGetQueryPoolResults get_results;
    PFN_vkGetCalibratedTimestampsEXT read_clocks;
    PFN_vkDestroyQueryPool destroy_pool;
} memprof_vk;

typedef struct memprof_vk_zone {
    memprof_vk *vk;
    VkCommandBuffer commands;
    uint32_t slot;
} memprof_vk_zone;

#ifdef __cplusplus
#define MEMPROF_VK_LOAD_AS_(setup, type, name) \
    reinterpret_cast<type>((setup)->get_device_proc_addr((setup)->device, name))
#define MEMPROF_VK_STRUCT_(type, variable, kind) \
    type variable = {}; \
    (variable).sType = kind
#else
#define MEMPROF_VK_LOAD_AS_(setup, type, name) ((type)(setup)->get_device_proc_addr((setup)->device, name))
#define MEMPROF_VK_STRUCT_(type, variable, kind) type variable = {.sType = (kind)}
#endif
#define MEMPROF_VK_LOAD_(setup, function) MEMPROF_VK_LOAD_AS_(setup, PFN_##function, #function)

static inline int memprof_vk_read_ticks_(void *context, uint64_t *ticks)
{
    const memprof_vk *vk = MEMPROF_CAST_(const memprof_vk *, context);
    MEMPROF_VK_STRUCT_(VkCalibratedTimestampInfoEXT, wanted, VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT);
    wanted.timeDomain = VK_TIME_DOMAIN_DEVICE_EXT;
    uint64_t deviation_ns = 0;
    return vk->read_clocks &&
           vk->read_clocks(vk->setup.device, 1, &wanted, ticks, &deviation_ns) == VK_SUCCESS;
}

/* Whether all of `count` queries have their timestamps. */
static inline int memprof_vk_read_(const memprof_vk *vk, uint32_t first, uint32_t count, uint64_t *ticks)
{
    return vk->get_results(vk->setup.device, vk->pool, first, count, count * sizeof *ticks, ticks,
                           sizeof *ticks, VK_QUERY_RESULT_64_BIT) == VK_SUCCESS;
}

/* Resets the pool, and takes a timestamp, on the queue. */
static inline int memprof_vk_submit_and_wait_(void *context, uint64_t *ticks)
{
    const memprof_vk *vk = MEMPROF_CAST_(const memprof_vk *, context);
    const memprof_vk_setup *setup = &vk->setup;
    MEMPROF_VK_STRUCT_(VkCommandBufferBeginInfo, begin, VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    begin.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    MEMPROF_VK_STRUCT_(VkSubmitInfo, submit, VK_STRUCTURE_TYPE_SUBMIT_INFO);
    submit.commandBufferCount = 1;
    submit.pCommandBuffers = &setup->commands;

    if (MEMPROF_VK_LOAD_(setup, vkBeginCommandBuffer)(setup->commands, &begin) != VK_SUCCESS)
        return 0;
    vk->reset_in_commands(setup->commands, vk->pool, 0, 2 * MEMPROF_SLOT_COUNT_);
    vk->write_timestamp(setup->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, vk->pool, 0);
    return MEMPROF_VK_LOAD_(setup, vkEndCommandBuffer)(setup->commands) == VK_SUCCESS &&
           MEMPROF_VK_LOAD_(setup, vkQueueSubmit)(setup->queue, 1, &submit, VK_NULL_HANDLE) == VK_SUCCESS &&
           MEMPROF_VK_LOAD_(setup, vkQueueWaitIdle)(setup->queue) == VK_SUCCESS &&
           memprof_vk_read_(vk, 0, 1, ticks);
}

/* Whether the new pool could be reset. Where the clock cannot be read directly, the queue calibrates it. */
static inline int memprof_vk_reset_pool_(memprof_vk *vk)
{
    uint64_t ticks = 0;
    if (!vk->setup.commands) {
        if (vk->reset_on_host)
            vk->reset_on_host(vk->setup.device, vk->pool, 0, 2 * MEMPROF_SLOT_COUNT_);
        return vk->reset_on_host != MEMPROF_NULL_;
    }
    if (vk->read_clocks)
        return memprof_vk_submit_and_wait_(vk, &ticks);
    memprof_slots_calibrate_(&vk->slots, memprof_vk_submit_and_wait_, vk);
    return vk->slots.calibrated_ns != 0;
}

static inline int memprof_vk_create_pool_(memprof_vk *vk, const memprof_vk_setup *setup)
{
    MEMPROF_VK_STRUCT_(VkQueryPoolCreateInfo, wanted, VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    wanted.queryType = VK_QUERY_TYPE_TIMESTAMP;
    wanted.queryCount = 2 * MEMPROF_SLOT_COUNT_;
    if (MEMPROF_VK_LOAD_(setup, vkCreateQueryPool)(vk->setup.device, &wanted, MEMPROF_NULL_, &vk->pool) !=
        VK_SUCCESS)
        return 0;
    if (memprof_vk_reset_pool_(vk))
        return 1;
    vk->destroy_pool(vk->setup.device, vk->pool, MEMPROF_NULL_);
    return 0;
}

/* Enable VK_KHR_ or VK_EXT_calibrated_timestamps where the device has it: that lets memprof follow drift. */
static inline memprof_vk *memprof_vk_create(const memprof_vk_setup *setup)
{
    if (!memprof_present())
        return MEMPROF_NULL_;
    memprof_vk *vk =
        MEMPROF_CAST_(memprof_vk *, memprof_slots_create_(sizeof *vk, setup->name,
                                                          MEMPROF_CAST_(double, setup->timestamp_period),
                                                          setup->timestamp_valid_bits));
    if (!vk)
        return MEMPROF_NULL_;
    vk->setup = *setup;
    vk->write_timestamp = MEMPROF_VK_LOAD_(setup, vkCmdWriteTimestamp);
    vk->reset_in_commands = MEMPROF_VK_LOAD_(setup, vkCmdResetQueryPool);
    vk->reset_on_host = MEMPROF_VK_LOAD_(setup, vkResetQueryPool);
    if (!vk->reset_on_host)
        vk->reset_on_host = MEMPROF_VK_LOAD_(setup, vkResetQueryPoolEXT);
    vk->get_results = MEMPROF_VK_LOAD_(setup, vkGetQueryPoolResults);
    vk->read_clocks = MEMPROF_VK_LOAD_(setup, vkGetCalibratedTimestampsEXT);
    /* The KHR function is the same, and older headers lack it. */
    if (!vk->read_clocks)
        vk->read_clocks =
            MEMPROF_VK_LOAD_AS_(setup, PFN_vkGetCalibratedTimestampsEXT, "vkGetCalibratedTimestampsKHR");
    vk->destroy_pool = MEMPROF_VK_LOAD_(setup, vkDestroyQueryPool);
    if (!memprof_vk_create_pool_(vk, setup)) {
        memprof_message("memprof_vk_create could not prepare a query pool, so this queue has no GPU zones");
        memprof_slots_destroy_(&vk->slots);
        return MEMPROF_NULL_;
    }
    memprof_slots_calibrate_(&vk->slots, memprof_vk_read_ticks_, vk);
    return vk;
}

/* Submit `commands` once for each time that it is recorded. */
static inline memprof_vk_zone memprof_vk_begin(memprof_vk *vk, VkCommandBuffer commands, const char *name,
                                               uint32_t color)
{
    memprof_vk_zone zone = {vk, commands, 0};
    if (MEMPROF_ENABLED_ && vk)
        zone.slot = memprof_slots_begin_(&vk->slots, commands, name, color);
    if (zone.slot)
        vk->write_timestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, vk->pool, 2 * zone.slot);
    return zone;
}

static inline void memprof_vk_end(memprof_vk_zone zone)
{
    if (MEMPROF_ENABLED_ && zone.slot && memprof_slots_end_(&zone.vk->slots, zone.slot))
        zone.vk->write_timestamp(zone.commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, zone.vk->pool,
                                 2 * zone.slot + 1);
}

/* Reports the zone in a slot if the GPU has finished it, and returns whether it has. */
static inline int memprof_vk_report_(memprof_vk *vk, uint32_t slot)
{
    uint64_t ticks[2];
    if (vk->slots.states[slot] != MEMPROF_SLOT_ENDED_ || !memprof_vk_read_(vk, 2 * slot, 2, ticks))
        return 0;
    memprof_gpu_times(vk->slots.zones[slot], ticks[0], ticks[1]);
    vk->slots.zones[slot] = 0;
    vk->slots.states[slot] = MEMPROF_SLOT_RESETTING_;
    return 1;
}

/* Until its reset has run, a slot still shows its last zone's timestamps, and cannot be lent again. */
static inline void memprof_vk_release_if_reset_(memprof_vk *vk, uint32_t slot)
{
    uint64_t ticks = 0;
    if (vk->slots.states[slot] == MEMPROF_SLOT_RESETTING_ && !memprof_vk_read_(vk, 2 * slot + 1, 1, &ticks))
        memprof_slots_release_(&vk->slots, slot);
}

/*
 * Reports the zones that the GPU has finished. Call it once a frame, outside a render pass, and submit
 * `commands`, which gets their queries' resets. With the hostQueryReset feature enabled it may be null.
 */
static inline void memprof_vk_collect(memprof_vk *vk, VkCommandBuffer commands)
{
    if (!MEMPROF_ENABLED_ || !vk)
        return;
    pthread_mutex_lock(&vk->slots.lock);
    uint32_t finished = 0; /* slots in a row just above this one, which one reset serves */
    for (uint32_t slot = vk->slots.highest + 1; slot-- > 0;) {
        memprof_vk_release_if_reset_(vk, slot);
        if (memprof_vk_report_(vk, slot)) {
            finished++;
            continue;
        }
        if (finished && commands)
            vk->reset_in_commands(commands, vk->pool, 2 * (slot + 1), 2 * finished);
        else if (finished && vk->reset_on_host)
            vk->reset_on_host(vk->setup.device, vk->pool, 2 * (slot + 1), 2 * finished);
        finished = 0;
    }
    memprof_slots_calibrate_(&vk->slots, memprof_vk_read_ticks_, vk);
    pthread_mutex_unlock(&vk->slots.lock);
}

/* Reports the last zones. The queue must be idle. */
static inline void memprof_vk_destroy(memprof_vk *vk)
{
    if (!MEMPROF_ENABLED_ || !vk)
        return;
    for (uint32_t slot = 1; slot <= vk->slots.highest; slot++)
        memprof_vk_report_(vk, slot);
    vk->slots.calibrated_ns = 0;
    memprof_slots_calibrate_(&vk->slots, memprof_vk_read_ticks_, vk);
    vk->destroy_pool(vk->setup.device, vk->pool, MEMPROF_NULL_);
    memprof_slots_destroy_(&vk->slots);
}

static inline void memprof_vk_cleanup_(const memprof_vk_zone *zone)
{
    memprof_vk_end(*zone);
}

/* Times what the enclosing scope records into `commands`. */
#define MEMPROF_VK_ZONE(vk, commands, name) MEMPROF_VK_ZONE_COLOR(vk, commands, name, 0)
#define MEMPROF_VK_ZONE_COLOR(vk, commands, name, color) \
    MEMPROF_GPU_SCOPED_(memprof_vk_zone, memprof_vk_cleanup_, memprof_vk_begin(vk, commands, name, color))

#endif
