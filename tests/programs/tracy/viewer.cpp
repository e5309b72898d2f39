/* In the style of a virtual-world viewer: its own macros over five of Tracy's, and levels of TRACY_ENABLE. */
#include <string>

#include "common.h"

#ifndef TRACY_ENABLE
#define TRACY_ENABLE 1
#endif

#include "Tracy.hpp"
#define VIEWER_TIMER(name) ZoneScopedN(#name)
#define VIEWER_LOG(text) TracyMessage((text).c_str(), (text).size())
#define VIEWER_LOG_LITERAL(text) TracyMessageL(text)
#define VIEWER_ALLOC(block, size, pool) \
    if (block) \
    TracyAllocN(block, size, pool)
#define VIEWER_FREE(block, pool) \
    if (block) \
    TracyFreeN(block, pool)

extern const char *aligned_pool;
extern const char *image_pool;
extern const char *volume_pool;
extern const char *vertex_pool;

SITE void *allocate_plain(size_t size, const char *pool)
{
    void *block = malloc(size);
    VIEWER_ALLOC(block, size, pool);
    return block;
}

SITE void *allocate_aligned(size_t size, const char *pool)
{
    void *block = nullptr;
    CHECK(posix_memalign(&block, 16, size) == 0);
    VIEWER_ALLOC(block, size, pool);
    return block;
}

SITE void *resize(void *block, size_t size, const char *pool)
{
    VIEWER_FREE(block, pool);
    block = realloc(block, size);
    VIEWER_ALLOC(block, size, pool);
    return block;
}

SITE void release(void *block, const char *pool)
{
    VIEWER_FREE(block, pool);
    free(block);
}

static void draw_frame()
{
    VIEWER_TIMER(FTM_FRAME);
    void *image = allocate_plain(400000, image_pool);
    {
        VIEWER_TIMER(FTM_RENDER);
        release(allocate_aligned(30000, vertex_pool), vertex_pool);
        release(allocate_aligned(2000, aligned_pool), aligned_pool);
        allocate_aligned(100, volume_pool);
    }
    release(resize(image, 500000, image_pool), image_pool);
    release(nullptr, image_pool);
}

int main()
{
    VIEWER_LOG_LITERAL("starting");
    for (int frame = 0; frame < 10; frame++)
        draw_frame();
    const std::string farewell = "frames: " + std::to_string(10);
    VIEWER_LOG(farewell);
    return 0;
}

const char *aligned_pool = "MEM_ALIGNED";
const char *image_pool = "MEM_IMAGE";
const char *volume_pool = "MEM_VOLUME";
const char *vertex_pool = "MEM_VERTEX";
