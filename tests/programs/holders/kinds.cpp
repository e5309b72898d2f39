// One holder of each kind, and blocks whose types are known in each way or must stay unknown.
#include <memprof.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#define APART __attribute__((noinline))

struct Shape {
    virtual ~Shape() = default;
};
struct Circle : Shape {
    double radius[3] = {};
};
struct Square : Shape {
    std::vector<char> label = std::vector<char>(100);
    double side = 0;
};
struct Triangle : Shape { // only ever the first object in an arena
};
struct Framed { // begins with a vtable that is not its own
    Circle circle;
    char frame[40];
};

struct Mesh {
    std::unique_ptr<float[]> vertices{new float[250]};
};
struct Scene {
    std::list<Mesh> meshes;
    std::map<int, std::vector<char>> by_id;
};
struct TreeNode {
    std::vector<std::unique_ptr<TreeNode>> children;
    TreeNode *parent = nullptr;
    std::vector<char> text = std::vector<char>(50);
};

struct Header { // as C inherits
    long kind;
    char *sender;
};
struct Message {
    Header header;
    char text[48];
};
struct Entry {
    Entry *next;
    char *key;
};
struct Link {
    Link *previous, *next;
};
struct Queue {
    Link *head, *tail;
};

std::vector<std::unique_ptr<Shape>> g_shapes;
std::unique_ptr<Scene> g_scene;
std::unordered_map<int, std::string> g_names;
std::deque<std::unique_ptr<Mesh>> g_queue;
std::set<long> g_set;
std::unique_ptr<TreeNode> g_tree;
std::shared_ptr<std::vector<char>> g_left, g_right;
std::function<size_t()> g_callback;
Header *g_message, *g_inbox;
void *g_framed, *g_slabs[4];
Entry *g_table[64];
Queue *g_links;
char *g_secret;
namespace audio
{
struct Mixer {
    int channels;
    struct {
        float *samples;
    } buffers[4];
} mixer;
} // namespace audio
thread_local std::vector<char> t_scratch;

APART static void fill_containers()
{
    for (int i = 0; i < 10; i++) {
        g_shapes.emplace_back(new Circle);
        g_shapes.emplace_back(new Square);
    }
    g_scene = std::make_unique<Scene>();
    g_scene->meshes.resize(7);
    for (int i = 0; i < 300; i++) {
        g_scene->by_id[i * 37 % 300].resize(20);
        g_names[i].assign(99, 'n');
        g_queue.push_back(std::make_unique<Mesh>());
        g_set.insert(i * 91 % 300);
    }
    g_left = g_right = std::make_shared<std::vector<char>>(7000);
    g_callback = [captured = std::vector<char>(6000)] { return captured.size(); };
}

APART static std::unique_ptr<TreeNode> grow_tree(TreeNode *parent, int depth)
{
    auto node = std::make_unique<TreeNode>();
    node->parent = parent;
    node->children.reserve(depth ? 2 : 0);
    for (int i = 0; depth && i < 2; i++)
        node->children.push_back(grow_tree(node.get(), depth - 1));
    return node;
}

APART static void fill_plain_data()
{
    g_message = &static_cast<Message *>(calloc(1, sizeof(Message)))->header;
    g_message->sender = static_cast<char *>(calloc(1, 30));
    g_inbox = static_cast<Header *>(calloc(4, sizeof(Header)));
    for (int i = 0; i < 4; i++)
        g_inbox[i].sender = static_cast<char *>(calloc(1, 30));
    g_framed = new Framed();
    for (void *&slab : g_slabs)
        slab = memset(operator new(3000), 0, 3000);
    new (g_slabs[0]) Triangle;
    for (int i = 0; i < 200; i++) {
        auto *entry = static_cast<Entry *>(malloc(sizeof(Entry)));
        *entry = {g_table[i % 64], static_cast<char *>(calloc(1, 11))};
        g_table[i % 64] = entry;
    }
    g_links = static_cast<Queue *>(calloc(1, sizeof(Queue)));
    for (int i = 0; i < 100; i++) {
        auto *link = static_cast<Link *>(calloc(1, sizeof(Link)));
        link->previous = g_links->tail;
        g_links->tail = (g_links->tail ? g_links->tail->next : g_links->head) = link;
    }
    for (auto &buffer : audio::mixer.buffers)
        buffer.samples = static_cast<float *>(calloc(100, sizeof(float)));
    g_secret = strdup(getenv("SECRET"));
    auto **page =
        static_cast<void **>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    page[3] = calloc(1, 5000);
    static auto *registry = new std::vector<int>(750);
    registry->front()++;
}

static pthread_barrier_t barrier;

APART static void *work(void *)
{
    pthread_setname_np(pthread_self(), "worker");
    t_scratch.resize(8000);
    struct {
        long count;
        std::vector<char> bytes;
    } job = {0, std::vector<char>(9000)};
    __asm__ volatile("" : : "r"(&job) : "memory");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return nullptr;
}

int main()
{
    pthread_t worker;
    pthread_barrier_init(&barrier, nullptr, 2);
    pthread_create(&worker, nullptr, work, nullptr);
    fill_containers();
    fill_plain_data();
    g_tree = grow_tree(nullptr, 6);
    t_scratch.resize(700);
    auto *mesh = new Mesh;
    __asm__ volatile("" : "+r"(mesh) : : "memory");
    pthread_barrier_wait(&barrier);
    memprof_snapshot("all");
    pthread_barrier_wait(&barrier);
    delete mesh;
    pthread_join(worker, nullptr);
}
