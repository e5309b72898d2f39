// server_heap UNITS [FOLDER]: a heap of 7 blocks and about 1000 bytes a unit, in the usual containers. With a
// folder, it makes the file "ready" there, runs until "done" appears, and writes its longest stall in seconds
// to "stall".
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

struct Texture {
    explicit Texture(size_t bytes) : name(39, 'n'), pixels(bytes)
    {
    }
    std::string name;
    std::vector<unsigned char> pixels;
};

struct Job {
    virtual ~Job() = default;
    long arguments[6] = {};
};

struct Server {
    std::unordered_map<uint64_t, std::shared_ptr<Texture>> textures;
    std::vector<std::shared_ptr<Texture>> audit;
    std::map<uint64_t, std::string> sessions;
    std::list<Job> jobs;
};

Server *g_server;

static double now_s()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static void serve(const std::string &folder)
{
    std::ofstream(folder + "/ready").flush();
    const std::string done = folder + "/done";
    double longest_s = 0;
    for (double last_s = now_s(); access(done.c_str(), F_OK) != 0;) {
        usleep(200);
        double at_s = now_s();
        longest_s = std::max(longest_s, at_s - last_s);
        last_s = at_s;
    }
    std::ofstream(folder + "/stall") << longest_s;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    g_server = new Server;
    // Random keys scatter the links of the map and the hash table over the whole heap.
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (long i = 0, units = std::stol(argv[1]); i < units; i++) {
        auto texture = std::make_shared<Texture>(400 + random() % 400);
        if (i % 4 == 0)
            g_server->audit.push_back(texture);
        g_server->textures[random()] = texture;
        g_server->sessions[random()].assign(60 + random() % 80, 's');
        g_server->jobs.emplace_back();
    }
    if (argc > 2)
        serve(argv[2]);
    fprintf(stderr, "%f\n", now_s());
}
