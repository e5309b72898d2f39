/* The user's frames lie behind those of make_shared, and behind those of a library. */
#include <memory>

#include "common.h"

extern "C" void *driver_upload(size_t size);

struct Mesh {
    OPAQUE Mesh() : vertices(keep(malloc(3000)))
    {
    }
    void *vertices;
};

SITE void load_mesh()
{
    free(std::make_shared<Mesh>()->vertices);
}

SITE void draw_sky()
{
    free(driver_upload(50000));
}

int main()
{
    load_mesh();
    draw_sky();
    return 0;
}
