/* A window of GLFW's, which loads GLX, or EGL if that is the way. */
#include <GLFW/glfw3.h>

#include "swaps/script.h"

static GLFWwindow *window;

static void open_all(const char *way)
{
    CHECK(glfwInit());
    glfwWindowHint(GLFW_CONTEXT_CREATION_API,
                   strcmp(way, "egl") ? GLFW_NATIVE_CONTEXT_API : GLFW_EGL_CONTEXT_API);
    CHECK(window = glfwCreateWindow(16, 16, "swaps", NULL, NULL));
    glfwMakeContextCurrent(window);
}

static void swap(bool is_other)
{
    (void)is_other;
    glfwSwapBuffers(window);
}

static void close_all(void)
{
    glfwTerminate();
}
