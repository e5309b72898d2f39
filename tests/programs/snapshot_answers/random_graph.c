/* random_graph SEED: prints the nodes, edges and roots of a random graph, and takes a snapshot of it. */
#include "common.h"
#include "memprof.h"

enum { NODES = 40, LINKS = 3 };

struct node {
    struct node *links[LINKS];
};

struct node *root_a, *root_b, *root_c, *root_d, *root_e, *root_f;

SITE struct node *make_node(void)
{
    return keep(calloc(1, sizeof(struct node)));
}

SITE void build(uint64_t seed)
{
    struct node **nodes = keep(calloc(NODES, sizeof(void *)));
    for (int i = 0; i < NODES; i++)
        nodes[i] = make_node();
    for (int i = 0; i < NODES; i++) {
        printf("node %zu\n", (size_t)nodes[i]);
        for (size_t link = 0; link < LINKS; link++) {
            if (next_random(&seed) % 5 >= 2)
                continue;
            nodes[i]->links[link] = nodes[next_random(&seed) % NODES];
            printf("edge %zu %zu %zu\n", (size_t)nodes[i], link * sizeof(void *),
                   (size_t)nodes[i]->links[link]);
        }
    }
    struct node **roots[] = {&root_a, &root_b, &root_c, &root_d, &root_e, &root_f};
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        *roots[i] = nodes[next_random(&seed) % NODES];
        printf("root root_%c %zu\n", (int)('a' + i), (size_t)*roots[i]);
    }
    free(nodes);
}

/* On a thread that has ended by then, so that no stack has a pointer left. */
static uint64_t seed;

static void *work(void *unused)
{
    build(seed);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    seed = strtoull(argv[1], NULL, 10);
    run_threads(1, work);
    memprof_snapshot("built");
    return 0;
}
