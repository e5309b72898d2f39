/* memprof/gl.h on a real driver, which is made to answer late so that waiting for it would show. */
#include <memprof/gl.h>

#include "gpu/egl.h"
#include "header/scenario.h"

static PFNGLGETQUERYOBJECTUI64VPROC real_get_result;
static int results_held_back;

static void get_result(GLuint query, GLenum name, GLuint64 *value)
{
    CHECK(!results_held_back || name == GL_QUERY_RESULT_AVAILABLE);
    *value = 0;
    if (!results_held_back)
        real_get_result(query, name, value);
}

static memprof_gl_procedure load(const char *name)
{
    if (!strstr(name, "glGetQueryObjectui64v"))
        return eglGetProcAddress(name);
    real_get_result = (PFNGLGETQUERYOBJECTUI64VPROC)eglGetProcAddress(name);
    return (memprof_gl_procedure)get_result;
}

static void finish(memprof_gl *gl)
{
    results_held_back = 0;
    glFinish();
    memprof_gl_destroy(gl);
    CHECK(glGetError() == GL_NO_ERROR);
}

static void draw_frames(EGLenum api)
{
    start_gl(api);
    memprof_gl *gl = memprof_gl_create("queue", load);
    for (int frame = 0; frame < 20; frame++) {
        {
            MEMPROF_GL_ZONE(gl, "scene");
            for (int pass = 0; pass < 2; pass++) {
                MEMPROF_GL_ZONE_COLOR(gl, "pass", 0xff0000);
                draw();
            }
        }
        results_held_back = frame % 4 != 3;
        memprof_gl_collect(gl);
        MEMPROF_FRAME();
    }
    finish(gl);
}

static void desktop(void)
{
    draw_frames(EGL_OPENGL_API);
}

static void embedded(void)
{
    draw_frames(EGL_OPENGL_ES_API);
}

static void ignore_query(GLuint query, GLenum target)
{
    (void)query, (void)target;
}

/* The GPU finishes nothing. */
static void overflow(void)
{
    start_gl(EGL_OPENGL_API);
    const memprof_gl_functions functions = {glGetString,  glGetInteger64v, glGenQueries,   ignore_query,
                                            glGetQueryiv, get_result,      glDeleteQueries};
    memprof_gl *gl = memprof_gl_create_with("queue", &functions);
    results_held_back = 1;
    for (int i = 0; i < 20000; i++)
        memprof_gl_end(memprof_gl_begin(gl, "pass", 0));
    memprof_gl_destroy(gl);
}

SCENARIOS({"desktop", desktop}, {"embedded", embedded}, {"overflow", overflow})
