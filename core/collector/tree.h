/* Which processes belong to the session, and when each begins, runs another program and ends. */
#ifndef MP_COLLECTOR_TREE_H
#define MP_COLLECTOR_TREE_H

#include "core/collector/collector.h"
#include "core/collector/ledger/processes.h"

/* A process image, as far as the kernel is concerned. */
struct mp_image {
    struct mp_tree *tree;
    struct mp_process *process;
    pid_t pid; /* in the collector's pid namespace */
    int first_segment_id;
    GPtrArray *segments, *readers;
    struct mp_exit_status status;
    char *message; /* for the user, once it has ended */
    bool over;     /* the ledger has been told */
};

struct mp_tree *mp_tree_new(struct mp_collector *collector);

/* NULL if its rings cannot be attached. */
struct mp_image *mp_tree_hello(struct mp_tree *tree, const struct mp_request_body *hello,
                               const char *program);
bool mp_tree_add_rings(struct mp_image *image, struct mp_ring_segment segment);

/* By process id; NULL once it is known to be gone. */
struct mp_image *mp_tree_image(const struct mp_tree *tree, uint32_t id);

/* An MP_REQUEST_EXPECT, _SPAWNED or _EXEC_FAILED. */
void mp_tree_expect(struct mp_tree *tree, const struct mp_request_body *request, const char *program);

/* From an ordered call: the image waits inside exit. Finishes the capture if it is the last. */
void mp_tree_exit(struct mp_image *image, int code, uint64_t time_ns);

/* Notices deaths. */
void mp_tree_poll(struct mp_tree *tree);

/* Notices execs that passed no hook. It costs a system call for each process. */
void mp_tree_check_images(struct mp_tree *tree);

/* Stops reading the rings of images that were gone before the pass. */
void mp_tree_after_pass(struct mp_tree *tree);

bool mp_tree_is_over(struct mp_tree *tree);

#endif
