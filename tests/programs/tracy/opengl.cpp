/* Every macro of TracyOpenGL.hpp. */
#include "gpu/egl.h"

#include <tracy/TracyOpenGL.hpp>

static void *render(void *)
{
    start_gl(EGL_OPENGL_API);
    TracyGpuContext;
    TracyGpuContextName("queue, not this", 5);
    {
        TracyGpuZone("plain");
        {
            TracyGpuZoneC("C", 1);
            {
                TracyGpuZoneS("S", 5);
                {
                    TracyGpuZoneCS("CS", 2, 5);
                    TracyGpuNamedZone(a, "named", true);
                    TracyGpuNamedZoneC(b, "named C", 3, true);
                    TracyGpuNamedZoneS(c, "named S", 5, true);
                    TracyGpuNamedZoneCS(d, "named CS", 4, 5, true);
                    TracyGpuNamedZone(e, "inactive", false);
                    TracyGpuZoneTransient(f, "transient", true);
                    TracyGpuZoneTransientS(g, "transient S", 5, true);
                    draw();
                }
            }
        }
    }
    glFinish();
    TracyGpuCollect;
    CHECK(glGetError() == GL_NO_ERROR);
    return nullptr;
}

int main()
{
    run_threads(1, render);
}
