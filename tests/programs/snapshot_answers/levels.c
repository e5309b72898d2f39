/* Loads a level, unloads most of it and loads another, with a snapshot after each step and known leaks. */
#include "common.h"
#include "memprof.h"

struct sprite {
    struct sprite *next;
    char *image;
};

struct level {
    struct sprite *sprites;
    char *music;
};

struct window {
    struct widget *widget;
    char title[56];
};

struct widget {
    struct window *window;
    char label[88];
};

struct level g_level;
char *g_font, *g_menu_font, *g_log;

SITE char *load_image(void)
{
    char *image = keep(malloc(1000));
    memprof_tag(image, "image");
    return image;
}

SITE void add_sprites(int count)
{
    while (count-- > 0) {
        struct sprite *sprite = keep(malloc(sizeof *sprite));
        *sprite = (struct sprite){g_level.sprites, load_image()};
        g_level.sprites = sprite;
    }
}

SITE void free_sprites(void)
{
    for (struct sprite *sprite; (sprite = g_level.sprites); free(sprite)) {
        g_level.sprites = sprite->next;
        free(sprite->image);
    }
}

SITE void *load_music(void *unused)
{
    pthread_setname_np(pthread_self(), "audio");
    g_level.music = keep(malloc(30000));
    return unused;
}

SITE void load_font(void)
{
    g_font = g_menu_font = keep(malloc(7000));
}

SITE void open_log(void)
{
    g_log = keep(malloc(500));
}

SITE struct widget *make_widget(void)
{
    return keep(malloc(sizeof(struct widget)));
}

SITE void lose_dialog(void)
{
    struct window *window = keep(malloc(sizeof *window));
    window->widget = make_widget();
    window->widget->window = window;
    memprof_track_alloc("titles", window->title, 8);
}

LEAK_AND_CHURN(10, 64)

int main(void)
{
    load_font();
    add_sprites(100);
    run_threads(1, load_music);
    leak_here(3);
    memprof_snapshot("loaded");

    memprof_message("unloading");
    free_sprites();
    lose_dialog();
    leak_here(2);
    open_log();
    memprof_snapshot("unloaded");

    add_sprites(150);
    churn_here(5);
    memprof_snapshot("loaded");
    leak_here(1);
    return 0;
}
