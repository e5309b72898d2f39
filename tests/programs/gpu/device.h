/* A Vulkan device on the CPU, and something for it to do. */
#ifndef TESTS_PROGRAMS_GPU_DEVICE_H
#define TESTS_PROGRAMS_GPU_DEVICE_H

#include <vulkan/vulkan.h>

#include "common.h"

#ifdef __cplusplus
#define VK_STRUCT(type, variable, kind) \
    type variable = {}; \
    (variable).sType = VK_STRUCTURE_TYPE_##kind
#else
#define VK_STRUCT(type, variable, kind) type variable = {.sType = VK_STRUCTURE_TYPE_##kind}
#endif
#define VK_CHECK(call) CHECK((call) == VK_SUCCESS)

enum { COMMAND_BUFFERS = 3, BUFFER_BYTES = 1 << 20 };

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;
static VkQueue queue;
static VkCommandBuffer command_buffers[COMMAND_BUFFERS];
static VkBuffer buffer;

/* A modern device has host query reset and calibrated timestamps. */
static inline void create_device(int modern)
{
    VK_STRUCT(VkApplicationInfo, application, APPLICATION_INFO);
    application.apiVersion = modern ? VK_API_VERSION_1_2 : VK_API_VERSION_1_0;
    VK_STRUCT(VkInstanceCreateInfo, wanted_instance, INSTANCE_CREATE_INFO);
    wanted_instance.pApplicationInfo = &application;
    VK_CHECK(vkCreateInstance(&wanted_instance, NULL, &instance));
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &physical) >= 0 && count == 1);

    const float priority = 1;
    const char *extension = VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
    VK_STRUCT(VkDeviceQueueCreateInfo, wanted_queue, DEVICE_QUEUE_CREATE_INFO);
    wanted_queue.queueCount = 1;
    wanted_queue.pQueuePriorities = &priority;
    VK_STRUCT(VkPhysicalDeviceHostQueryResetFeatures, features, PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES);
    features.hostQueryReset = VK_TRUE;
    VK_STRUCT(VkDeviceCreateInfo, wanted, DEVICE_CREATE_INFO);
    wanted.pNext = modern ? &features : NULL;
    wanted.queueCreateInfoCount = 1;
    wanted.pQueueCreateInfos = &wanted_queue;
    wanted.enabledExtensionCount = modern;
    wanted.ppEnabledExtensionNames = &extension;
    VK_CHECK(vkCreateDevice(physical, &wanted, NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
}

static inline void start_vulkan(int modern)
{
    create_device(modern);
    VkCommandPool pool;
    VK_STRUCT(VkCommandPoolCreateInfo, wanted_pool, COMMAND_POOL_CREATE_INFO);
    wanted_pool.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
    VK_CHECK(vkCreateCommandPool(device, &wanted_pool, NULL, &pool));
    VK_STRUCT(VkCommandBufferAllocateInfo, wanted_commands, COMMAND_BUFFER_ALLOCATE_INFO);
    wanted_commands.commandPool = pool;
    wanted_commands.commandBufferCount = COMMAND_BUFFERS;
    VK_CHECK(vkAllocateCommandBuffers(device, &wanted_commands, command_buffers));

    VkDeviceMemory memory;
    VkMemoryRequirements needs;
    VK_STRUCT(VkBufferCreateInfo, wanted_buffer, BUFFER_CREATE_INFO);
    wanted_buffer.size = BUFFER_BYTES;
    wanted_buffer.usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VK_CHECK(vkCreateBuffer(device, &wanted_buffer, NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VK_STRUCT(VkMemoryAllocateInfo, wanted_memory, MEMORY_ALLOCATE_INFO);
    wanted_memory.allocationSize = needs.size;
    VK_CHECK(vkAllocateMemory(device, &wanted_memory, NULL, &memory));
    VK_CHECK(vkBindBufferMemory(device, buffer, memory, 0));
}

static inline VkCommandBuffer begin_commands(int frame)
{
    VK_STRUCT(VkCommandBufferBeginInfo, begin, COMMAND_BUFFER_BEGIN_INFO);
    VK_CHECK(vkBeginCommandBuffer(command_buffers[frame % COMMAND_BUFFERS], &begin));
    return command_buffers[frame % COMMAND_BUFFERS];
}

static inline void fill(VkCommandBuffer commands)
{
    vkCmdFillBuffer(commands, buffer, 0, BUFFER_BYTES, 1);
}

static inline void run_commands(int frame)
{
    VK_STRUCT(VkSubmitInfo, submit, SUBMIT_INFO);
    submit.commandBufferCount = 1;
    submit.pCommandBuffers = &command_buffers[frame % COMMAND_BUFFERS];
    VK_CHECK(vkEndCommandBuffer(*submit.pCommandBuffers));
    VK_CHECK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    VK_CHECK(vkQueueWaitIdle(queue));
}

#endif
