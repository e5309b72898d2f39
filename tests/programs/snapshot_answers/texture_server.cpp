// texture_server ROUNDS: a server that keeps every fourth texture by mistake, and drops a block now and then.
// It waits for a line after each round.
#include <map>
#include <memory>
#include <vector>

#include "common.h"

enum { PIXEL_BYTES = 16384, NOTE_BYTES = 40, REQUESTS = 200, CACHED = 3 };

struct Texture {
    OPAQUE explicit Texture(int number) : number(number), pixels(PIXEL_BYTES)
    {
    }
    virtual ~Texture() = default;
    int number;
    std::vector<unsigned char> pixels;
};

struct Server {
    int requests = 0;
    std::map<int, std::shared_ptr<Texture>> cache;
    std::vector<std::shared_ptr<Texture>> audit;
};

Server g_server;

SITE void drop_note()
{
    keep(malloc(NOTE_BYTES));
}

SITE void handle_request()
{
    int number = g_server.requests++;
    auto texture = std::make_shared<Texture>(number);
    g_server.cache[number % CACHED] = texture;
    if (number % 4 == 0)
        g_server.audit.push_back(texture);
    if (number % 50 == 0)
        drop_note();
    usleep(1000);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (int round = atoi(argv[1]); round > 0; round--) {
        for (int i = 0; i < REQUESTS; i++)
            handle_request();
        checkpoint("waiting");
    }
}
