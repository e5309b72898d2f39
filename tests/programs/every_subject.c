/*
 * every_subject BLOCKS: a little of everything that a capture holds, and that many short-lived blocks a
 * frame.
 */
#include <memprof.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FRAMES = 10, TEXTURES = 6, ARENA_BLOCKS = 8, ARENA_BLOCK_BYTES = 256, MAPPED_BYTES = 1 << 20 };

static void *volatile latest;
static void *textures[TEXTURES], *history[FRAMES];
static char arena[ARENA_BLOCKS][ARENA_BLOCK_BYTES];

static void *decode(size_t size)
{
    return latest = calloc(1, size);
}

static void load_textures(void)
{
    MEMPROF_ZONE("load");
    for (int i = 0; i < TEXTURES; i++) {
        textures[i] = decode(50000 + i);
        if (i % 2)
            memprof_tag(textures[i], "image");
    }
}

static void lose_list(void)
{
    void **head = decode(48);
    *head = decode(96);
    latest = NULL;
}

static void *mix_audio(void *unused)
{
    memprof_thread_name("audio");
    MEMPROF_ZONE("mix");
    MEMPROF_POOL("sound");
    char *samples = NULL;
    for (size_t size = 1000; size <= 16000; size *= 2)
        latest = samples = realloc(samples, size);
    (void)unused;
    return samples;
}

static void update(int frame, int blocks)
{
    MEMPROF_ZONE_AS(zone, "update");
    memprof_zone_value(zone, frame);
    memprof_zone_text(zone, "level 1");
    for (int i = 0; i < blocks; i++)
        free(latest = malloc(32));
    history[frame] = decode(700);
    memprof_track_alloc("arena", arena[frame % ARENA_BLOCKS], ARENA_BLOCK_BYTES);
    if (frame < FRAMES - 3)
        memprof_track_free("arena", arena[frame % ARENA_BLOCKS]);
}

static void draw(void)
{
    MEMPROF_ZONE("draw");
    for (volatile int i = 0; i < 3000000; i++) {
    }
}

static void run_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        history[0] = decode(12345);
        exit(0);
    }
    waitpid(child, NULL, 0);
}

/* So many stacks that they are packed. */
static void branch_out(int depth)
{
    if (depth == 0) {
        free(latest = malloc(8));
        return;
    }
    branch_out(depth - 1);
    branch_out(depth - 1);
}

int main(int argc, char **argv)
{
    int blocks = argc > 1 ? atoi(argv[1]) : 1;
    load_textures();
    pthread_t audio;
    void *samples;
    pthread_create(&audio, NULL, mix_audio, NULL);
    pthread_join(audio, &samples);
    memset(mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
           MAPPED_BYTES);
    run_child();
    lose_list();
    if (blocks > 10000)
        branch_out(12);
    for (int frame = 0; frame < FRAMES; frame++) {
        update(frame, blocks);
        draw();
        memprof_plot("frame", frame);
        MEMPROF_FRAME();
    }
    memprof_message("unloading");
    memprof_tag(textures[0], "cache");
    MEMPROF_ZONE("unload");
    free(samples);
    for (int i = 1; i < TEXTURES; i++)
        free(textures[i]);
    return 0;
}
