/* Every macro of TracyVulkan.hpp, with each of the three kinds of context. */
#include "gpu/device.h"

#include <tracy/TracyVulkan.hpp>

static void record([[maybe_unused]] TracyVkCtx context)
{
    TracyVkContextName(context, "queue, not this", 5);
    VkCommandBuffer commands = begin_commands(0);
    TracyVkCollect(context, commands);
    TracyVkZone(context, commands, "plain");
    {
        TracyVkZoneC(context, commands, "C", 1);
        {
            TracyVkZoneS(context, commands, "S", 5);
            {
                TracyVkZoneCS(context, commands, "CS", 2, 5);
                TracyVkNamedZone(context, a, commands, "named", true);
                TracyVkNamedZoneC(context, b, commands, "named C", 3, true);
                TracyVkNamedZoneS(context, c, commands, "named S", 5, true);
                TracyVkNamedZoneCS(context, d, commands, "named CS", 4, 5, true);
                TracyVkNamedZone(context, e, commands, "inactive", false);
                TracyVkZoneTransient(context, f, commands, "transient", true);
                TracyVkZoneTransientS(context, g, commands, "transient S", 5, true);
                fill(commands);
            }
        }
    }
}

int main()
{
    start_vulkan(1);
    TracyVkCtx contexts[3];
#ifdef TRACY_VK_USE_SYMBOL_TABLE
    contexts[0] = TracyVkContext(instance, physical, device, queue, command_buffers[0], vkGetInstanceProcAddr,
                                 vkGetDeviceProcAddr);
    contexts[1] = TracyVkContextCalibrated(instance, physical, device, queue, command_buffers[0],
                                           vkGetInstanceProcAddr, vkGetDeviceProcAddr);
    contexts[2] =
        TracyVkContextHostCalibrated(instance, physical, device, vkGetInstanceProcAddr, vkGetDeviceProcAddr);
#else
    contexts[0] = TracyVkContext(physical, device, queue, command_buffers[0]);
    contexts[1] = TracyVkContextCalibrated(physical, device, queue, command_buffers[0], nullptr, nullptr);
    contexts[2] = TracyVkContextHostCalibrated(physical, device, vkResetQueryPool, nullptr, nullptr);
#endif
    for (TracyVkCtx context : contexts) {
        record(context);
        run_commands(0);
        TracyVkCollectHost(context);
        TracyVkDestroy(context);
    }
    return 0;
}
