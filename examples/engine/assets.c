/* A pool scope, zone text, a frame set with gaps, and the planted leak. */
#include <memprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine.h"

enum { CACHED_IMAGES = 6, THUMBNAIL_BYTES = 64 * 64 * 4 };

static pthread_t loader;
static int requests[2];
static void *cache[CACHED_IMAGES];

static void *decode_image(size_t side)
{
    MEMPROF_ZONE_COLOR("decode", ORANGE);
    void *compressed = filled(malloc(side * side), side * side);
    void *pixels = filled(malloc(side * side * 4), side * side * 4);
    compute(side * 6);
    free(compressed);
    return pixels;
}

static void *make_thumbnail(void)
{
    MEMPROF_ZONE("thumbnail");
    compute(200);
    return filled(malloc(THUMBNAIL_BYTES), THUMBNAIL_BYTES);
}

static void load_image(unsigned image)
{
    MEMPROF_ZONE_AS(zone, "load image");
    MEMPROF_POOL("image");
    char path[32];
    snprintf(path, sizeof path, "textures/%03u.png", image);
    memprof_zone_text(zone, path);

    free(cache[image % CACHED_IMAGES]);
    cache[image % CACHED_IMAGES] = decode_image(image % 3 ? 256 : 512);
    /* The planted leak: nothing keeps the thumbnail, or frees it. */
    make_thumbnail();
}

static void *serve_requests(void *unused)
{
    memprof_thread_name("loader");
    for (unsigned image; read(requests[0], &image, sizeof image) == sizeof image;) {
        memprof_frame_start("loading");
        load_image(image);
        memprof_frame_end("loading");
    }
    return unused;
}

void assets_start(void)
{
    if (pipe(requests) != 0 || pthread_create(&loader, NULL, serve_requests, NULL) != 0)
        abort();
}

void assets_request(unsigned image)
{
    if (write(requests[1], &image, sizeof image) != sizeof image)
        abort();
}

void assets_stop(void)
{
    close(requests[1]);
    pthread_join(loader, NULL);
    for (int i = 0; i < CACHED_IMAGES; i++)
        free(cache[i]);
}
