/*
 * Spreads a long job over the cores without changing its result. One thread cuts the job into pieces. Each is
 * *prepared* on any thread, and then *finished* on the first, in their order.
 */
#ifndef MP_BASE_PIPELINE_H
#define MP_BASE_PIPELINE_H

#include <stddef.h>

/* The most pieces that are under way. The caller keeps one slot for each. */
enum { MP_PIPELINE_SLOTS = 8 };

typedef void mp_pipeline_step(void *context, unsigned slot);

/*
 * Threads are started once the pieces' costs add up to `worthwhile_cost`, unless other pipelines have them
 * all. It works without them too.
 */
struct mp_pipeline *mp_pipeline_new(mp_pipeline_step *prepare, mp_pipeline_step *finish, void *context,
                                    size_t worthwhile_cost);

/* Finishes all pieces first. */
void mp_pipeline_free(struct mp_pipeline *pipeline);

/* The slot in which to describe the next piece. */
unsigned mp_pipeline_slot(const struct mp_pipeline *pipeline);

/* Adds that piece, and may finish it or earlier ones. A step must not call this. */
void mp_pipeline_add(struct mp_pipeline *pipeline, size_t cost);

void mp_pipeline_finish_all(struct mp_pipeline *pipeline);

#endif
