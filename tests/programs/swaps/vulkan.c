/* A swapchain. `s` is the loader's function; the way, `instance` or `device`, is the lookup for `t`. */
#define VK_USE_PLATFORM_XLIB_KHR
#include <vulkan/vulkan.h>

#include "swaps/script.h"

#define OK(call) CHECK((call) >= VK_SUCCESS)

static Display *display;
static VkInstance instance;
static VkSurfaceKHR surface;
static VkDevice device;
static VkQueue queue;
static VkSwapchainKHR swapchain;
static VkFence fence;
static PFN_vkQueuePresentKHR looked_up;

static VkPhysicalDevice open_device(void)
{
    const char *extensions[] = {"VK_KHR_surface", "VK_KHR_xlib_surface", "VK_KHR_swapchain"};
    OK(vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                                .enabledExtensionCount = 2,
                                                .ppEnabledExtensionNames = extensions},
                        NULL, &instance));
    VkPhysicalDevice physical;
    OK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                      .pQueuePriorities = &(float){1}};
    OK(vkCreateDevice(physical,
                      &(VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                            .pQueueCreateInfos = &queues, .enabledExtensionCount = 1,
                                            .ppEnabledExtensionNames = extensions + 2},
                      NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    return physical;
}

static void open_all(const char *way)
{
    VkPhysicalDevice physical = open_device();
    CHECK(display = XOpenDisplay(NULL));
    Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, 16, 16, 0, 0, 0);
    XMapWindow(display, window);
    OK(vkCreateXlibSurfaceKHR(instance,
                              &(VkXlibSurfaceCreateInfoKHR){VK_STRUCTURE_TYPE_XLIB_SURFACE_CREATE_INFO_KHR,
                                                            .dpy = display, .window = window},
                              NULL, &surface));
    VkSurfaceCapabilitiesKHR capabilities;
    OK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical, surface, &capabilities));
    VkSwapchainCreateInfoKHR chain = {
        VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,         .surface = surface,
        .minImageCount = capabilities.minImageCount,         .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
        .imageExtent = capabilities.currentExtent,           .imageArrayLayers = 1,
        .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,   .preTransform = capabilities.currentTransform,
        .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR, .presentMode = VK_PRESENT_MODE_FIFO_KHR};
    OK(vkCreateSwapchainKHR(device, &chain, NULL, &swapchain));
    OK(vkCreateFence(device, &(VkFenceCreateInfo){.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL,
                     &fence));
    if (strcmp(way, "instance") == 0)
        looked_up = (void *)vkGetInstanceProcAddr(instance, "vkQueuePresentKHR");
    else if (strcmp(way, "device") == 0)
        looked_up = (void *)vkGetDeviceProcAddr(device, "vkQueuePresentKHR");
}

static void swap(bool is_other)
{
    uint32_t image;
    OK(vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, VK_NULL_HANDLE, fence, &image));
    OK(vkWaitForFences(device, 1, &fence, true, UINT64_MAX));
    OK(vkResetFences(device, 1, &fence));
    VkPresentInfoKHR present = {VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, .swapchainCount = 1,
                                .pSwapchains = &swapchain, .pImageIndices = &image};
    OK((is_other ? looked_up : vkQueuePresentKHR)(queue, &present));
}

/* The loader unloads the driver and the layers. */
static void close_all(void)
{
    vkDeviceWaitIdle(device);
    vkDestroyFence(device, fence, NULL);
    vkDestroySwapchainKHR(device, swapchain, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroySurfaceKHR(instance, surface, NULL);
    XCloseDisplay(display);
    vkDestroyInstance(instance, NULL);
}
