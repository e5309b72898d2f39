// A server that keeps every fourth texture in g_server.audit by mistake. It takes the snapshots "early" and
// "late", and prints what only that vector holds at each: bytes, then blocks.
#include <memprof.h>

#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Texture {
    explicit Texture(int id)
        : name("a texture with a long name, number " + std::to_string(1000 + id)), pixels(4096)
    {
    }
    std::string name;
    std::vector<unsigned char> pixels;
};

struct Server {
    int port = 80;
    std::map<int, std::shared_ptr<Texture>> cache;
    std::vector<std::shared_ptr<Texture>> audit;
    std::vector<std::shared_ptr<Texture>> batch; // these two keep old pointers in their spare room
    std::deque<std::shared_ptr<Texture>> recent;
    std::vector<std::weak_ptr<Texture>> watchers;
    Texture *first = nullptr;
};

Server g_server;

__attribute__((noinline)) static void serve(int id)
{
    auto texture = std::make_shared<Texture>(id);
    g_server.cache[id] = texture;
    g_server.cache.erase(id - 16);
    g_server.batch.push_back(texture);
    if (g_server.batch.size() == 50)
        g_server.batch.clear();
    g_server.recent.push_back(texture);
    if (g_server.recent.size() > 2)
        g_server.recent.pop_front();
    if (id % 4 == 0) {
        g_server.audit.push_back(texture);
        g_server.watchers.push_back(texture);
        g_server.first = g_server.audit[0].get();
    }
}

static void take(const char *name)
{
    size_t bytes = g_server.audit.capacity() * sizeof g_server.audit[0], blocks = 1;
    for (const auto &texture : g_server.audit) {
        if (texture.use_count() > 1)
            continue;
        bytes +=
            2 * sizeof(void *) + sizeof(Texture) + texture->name.capacity() + 1 + texture->pixels.capacity();
        blocks += 3;
    }
    printf("%zu %zu\n", bytes, blocks);
    memprof_snapshot(name);
}

int main()
{
    for (int id = 0; id < 1000; id++) {
        serve(id);
        if (id == 499)
            take("early");
    }
    take("late");
}
