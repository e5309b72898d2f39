/* Tracy's Vulkan macros, over memprof/vulkan.h. */
#ifndef MEMPROF_TRACY_VULKAN_HPP
#define MEMPROF_TRACY_VULKAN_HPP

#include "Tracy.hpp"

#ifndef TRACY_ENABLE
namespace tracy
{
class VkCtxScope
{
};
} // namespace tracy

using TracyVkCtx = void *;
#else
#include "../vulkan.h"

namespace tracy
{
/* It exists without the shim too, since programs check that they have one. */
class VkCtx
{
  public:
    void Name(const char *name, size_t length) const
    {
        memprof_tracy_gpu_name_(vk ? vk->slots.gpu : 0, name, length);
    }
    void Collect(VkCommandBuffer commands) const
    {
        memprof_vk_collect(vk, commands);
    }

    memprof_vk *vk;
};

class VkCtxScope
{
  public:
    MEMPROF_TRACY_MEMBER_ VkCtxScope(VkCtx *context, VkCommandBuffer commands, const char *name,
                                     uint32_t color, bool active)
        : zone_(memprof_vk_begin(memprof_present() && active && context ? context->vk : nullptr, commands,
                                 name, color))
    {
    }
    /* clang-format off */
    MEMPROF_TRACY_MEMBER_ VkCtxScope(VkCtx *context, const SourceLocationData *at, VkCommandBuffer commands,
                                     bool active)
        : VkCtxScope(context, commands, memprof_tracy_name_or_(at->name, at->function), at->color, active) {}
    MEMPROF_TRACY_MEMBER_ VkCtxScope(VkCtx *context, const SourceLocationData *at, VkCommandBuffer commands, int32_t,
                                     bool active) : VkCtxScope(context, at, commands, active) {}
    VkCtxScope(VkCtx *context, uint32_t, const char *, size_t, const char *function, size_t function_length,
               const char *name, size_t name_length, VkCommandBuffer commands, bool active)
        : VkCtxScope(context, commands, detail::GpuZoneName(function, function_length, name, name_length).text, 0,
                     active) {}
    VkCtxScope(VkCtx *context, uint32_t line, const char *file, size_t file_length, const char *function,
               size_t function_length, const char *name, size_t name_length, VkCommandBuffer commands, int32_t,
               bool active)
        : VkCtxScope(context, line, file, file_length, function, function_length, name, name_length, commands,
                     active) {}
    /* clang-format on */
    VkCtxScope(const VkCtxScope &) = delete;
    VkCtxScope &operator=(const VkCtxScope &) = delete;

    MEMPROF_TRACY_MEMBER_ ~VkCtxScope()
    {
        memprof_vk_end(zone_);
    }

  private:
    memprof_vk_zone zone_;
};

struct VkEntryPoints {
    PFN_vkGetPhysicalDeviceProperties get_properties;
    PFN_vkGetPhysicalDeviceQueueFamilyProperties get_families;
    PFN_vkGetDeviceProcAddr get_device_proc_addr;
};

static inline VkEntryPoints LoadVkEntryPoints(VkInstance instance, PFN_vkGetInstanceProcAddr load,
                                              PFN_vkGetDeviceProcAddr get_device_proc_addr)
{
    return {
        reinterpret_cast<PFN_vkGetPhysicalDeviceProperties>(load(instance, "vkGetPhysicalDeviceProperties")),
        reinterpret_cast<PFN_vkGetPhysicalDeviceQueueFamilyProperties>(
            load(instance, "vkGetPhysicalDeviceQueueFamilyProperties")),
        get_device_proc_addr};
}

/* A queue does not tell its family, and taking too few bits only makes the clock wrap sooner. */
static inline uint32_t FewestVkTimestampBits(const VkEntryPoints &call, VkPhysicalDevice physical)
{
    VkQueueFamilyProperties families[32];
    uint32_t count = 32, fewest = 0;
    call.get_families(physical, &count, families);
    for (uint32_t i = 0; i < count; i++)
        if (families[i].timestampValidBits && (!fewest || families[i].timestampValidBits < fewest))
            fewest = families[i].timestampValidBits;
    return fewest;
}

static inline VkCtx *CreateVkContext(const VkEntryPoints &call, VkPhysicalDevice physical, VkDevice device,
                                     VkQueue queue, VkCommandBuffer commands)
{
    VkPhysicalDeviceProperties properties;
    call.get_properties(physical, &properties);
    const memprof_vk_setup setup = {"Vulkan",
                                    device,
                                    call.get_device_proc_addr,
                                    properties.limits.timestampPeriod,
                                    FewestVkTimestampBits(call, physical),
                                    queue,
                                    commands};
    void *const room = tracy_malloc(sizeof(VkCtx));
    return room ? new (room) VkCtx{memprof_vk_create(&setup)} : nullptr;
}

#ifdef TRACY_VK_USE_SYMBOL_TABLE
static inline VkCtx *CreateVkContext(VkInstance instance, VkPhysicalDevice physical, VkDevice device,
                                     VkQueue queue, VkCommandBuffer commands,
                                     PFN_vkGetInstanceProcAddr get_instance_proc,
                                     PFN_vkGetDeviceProcAddr get_device_proc, bool = false)
{
    return CreateVkContext(LoadVkEntryPoints(instance, get_instance_proc, get_device_proc), physical, device,
                           queue, commands);
}

static inline VkCtx *CreateVkContext(VkInstance instance, VkPhysicalDevice physical, VkDevice device,
                                     PFN_vkGetInstanceProcAddr get_instance_proc,
                                     PFN_vkGetDeviceProcAddr get_device_proc)
{
    return CreateVkContext(instance, physical, device, nullptr, nullptr, get_instance_proc, get_device_proc);
}
#else
/* Templates, so that the header also compiles where Vulkan's functions are not declared. */
template <class Physical = VkPhysicalDevice, class Device = VkDevice>
VkCtx *CreateVkContext(VkPhysicalDevice physical, VkDevice device, VkQueue queue, VkCommandBuffer commands,
                       PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT, PFN_vkGetCalibratedTimestampsEXT)
{
    const VkEntryPoints call = {
        [](Physical of, VkPhysicalDeviceProperties *found) { vkGetPhysicalDeviceProperties(of, found); },
        [](Physical of, uint32_t *count, VkQueueFamilyProperties *found) {
            vkGetPhysicalDeviceQueueFamilyProperties(of, count, found);
        },
        [](Device of, const char *name) -> PFN_vkVoidFunction { return vkGetDeviceProcAddr(of, name); }};
    return CreateVkContext(call, physical, device, queue, commands);
}

template <class Physical = VkPhysicalDevice>
VkCtx *CreateVkContext(VkPhysicalDevice physical, VkDevice device, PFN_vkResetQueryPoolEXT,
                       PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT, PFN_vkGetCalibratedTimestampsEXT)
{
    return CreateVkContext<Physical>(physical, device, nullptr, nullptr, nullptr, nullptr);
}
#endif

static inline void DestroyVkContext(VkCtx *context)
{
    if (context)
        memprof_vk_destroy(context->vk);
    tracy_free(context);
}

static inline void NameVkContext(VkCtx *context, const char *name, size_t length)
{
    if (context)
        context->Name(name, length);
}

static inline void CollectVkContext(VkCtx *context, VkCommandBuffer commands)
{
    if (context)
        context->Collect(commands);
}
} // namespace tracy

using TracyVkCtx = tracy::VkCtx *;
#endif

/* Whichever macro makes it, a context is calibrated if the device has calibrated timestamps enabled. */
#define MEMPROF_TRACY_VK_CREATE_(unused, ...) \
    MEMPROF_TRACY_ASK_(nullptr, MEMPROF_TRACY_IGNORE_(unused), tracy::CreateVkContext(__VA_ARGS__)) \
    MEMPROF_TRACY_DECLARE_(;)

#ifdef TRACY_VK_USE_SYMBOL_TABLE
#define TracyVkContext(instance, physical, device, queue, commands, get_instance_proc, get_device_proc) \
    MEMPROF_TRACY_VK_CREATE_(0, tracy::LoadVkEntryPoints(instance, get_instance_proc, get_device_proc), \
                             physical, device, queue, commands)
#define TracyVkContextCalibrated TracyVkContext
#define TracyVkContextHostCalibrated(instance, physical, device, get_instance_proc, get_device_proc) \
    TracyVkContext(instance, physical, device, nullptr, nullptr, get_instance_proc, get_device_proc)
#else
#define TracyVkContextCalibrated(physical, device, queue, commands, get_domains, get_timestamps) \
    MEMPROF_TRACY_VK_CREATE_( \
        ((void)(get_domains), (void)(get_timestamps)), \
        {vkGetPhysicalDeviceProperties, vkGetPhysicalDeviceQueueFamilyProperties, vkGetDeviceProcAddr}, \
        physical, device, queue, commands)
#define TracyVkContext(physical, device, queue, commands) \
    TracyVkContextCalibrated(physical, device, queue, commands, 0, 0)
#define TracyVkContextHostCalibrated(physical, device, reset, get_domains, get_timestamps) \
    TracyVkContextCalibrated(physical, device, nullptr, nullptr, ((void)(reset), get_domains), get_timestamps)
#endif

#define TracyVkDestroy(context) MEMPROF_TRACY_DO_(tracy::DestroyVkContext(context));
#define TracyVkContextName(context, name, length) \
    MEMPROF_TRACY_DO_(tracy::NameVkContext(context, name, length));
#define TracyVkCollect(context, commands) MEMPROF_TRACY_DO_(tracy::CollectVkContext(context, commands));
#define TracyVkCollectHost(context) TracyVkCollect(context, nullptr)

#define TracyVkNamedZoneC(context, variable, commands, name, color, active) \
    MEMPROF_TRACY_DECLARE_(tracy::VkCtxScope variable(context, commands, \
                                                      memprof_tracy_name_or_(name, TracyFunction), color, \
                                                      active);)
#define TracyVkNamedZone(context, variable, commands, name, active) \
    TracyVkNamedZoneC(context, variable, commands, name, 0, active)
#define TracyVkZoneC(context, commands, name, color) \
    MEMPROF_TRACY_SHADOWING_(TracyVkNamedZoneC(context, ___tracy_gpu_zone, commands, name, color, true))
#define TracyVkZone(context, commands, name) TracyVkZoneC(context, commands, name, 0)
#define TracyVkNamedZoneCS(context, variable, commands, name, color, depth, active) \
    TracyVkNamedZoneC(context, variable, commands, name, color, active)
#define TracyVkNamedZoneS(context, variable, commands, name, depth, active) \
    TracyVkNamedZone(context, variable, commands, name, active)
#define TracyVkZoneCS(context, commands, name, color, depth) TracyVkZoneC(context, commands, name, color)
#define TracyVkZoneS(context, commands, name, depth) TracyVkZone(context, commands, name)
#define TracyVkZoneTransient TracyVkNamedZone
#define TracyVkZoneTransientS TracyVkNamedZoneS

#endif
