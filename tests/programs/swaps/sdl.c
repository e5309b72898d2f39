/* A window of SDL's, which loads GLX, or EGL if that is the way. Its headers need dozens of other packages.
 */
#include "swaps/script.h"

enum { SDL_INIT_VIDEO = 0x20, SDL_WINDOW_OPENGL = 2 };
int SDL_Init(uint32_t flags), SDL_SetHint(const char *name, const char *value);
void *SDL_CreateWindow(const char *title, int x, int y, int width, int height, uint32_t flags);
void *SDL_GL_CreateContext(void *window);
void SDL_GL_SwapWindow(void *window), SDL_GL_DeleteContext(void *context), SDL_Quit(void);

static void *window, *context;

static void open_all(const char *way)
{
    SDL_SetHint("SDL_VIDEO_X11_FORCE_EGL", strcmp(way, "egl") ? "0" : "1");
    CHECK(SDL_Init(SDL_INIT_VIDEO) == 0);
    CHECK(window = SDL_CreateWindow("swaps", 0, 0, 16, 16, SDL_WINDOW_OPENGL));
    CHECK(context = SDL_GL_CreateContext(window));
}

static void swap(bool is_other)
{
    (void)is_other;
    SDL_GL_SwapWindow(window);
}

static void close_all(void)
{
    SDL_GL_DeleteContext(context);
    SDL_Quit();
}
