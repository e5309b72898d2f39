/*
 * Segments: the memory that a program and its collector share. Nothing else knows how they are made, named
 * or counted.
 */
#ifndef MP_WIRE_SEGMENT_H
#define MP_WIRE_SEGMENT_H

#include <stddef.h>
#include <sys/types.h>

/* Zeroed and attached; it goes with its last user. `id` lets another process attach it. NULL sets errno. */
void *mp_segment_create(size_t size_bytes, int *id);

/* NULL unless the segment has exactly that size. */
void *mp_segment_attach(int id, size_t size_bytes);
void mp_segment_detach(void *memory);

/* How many address spaces have it. */
long mp_segment_users(int id);

/* The process that made it, by its pid in the caller's namespace. -1 if there is no such segment. */
pid_t mp_segment_maker(int id);

/* Removes those of this user whose maker was killed while it made them. */
void mp_segments_remove_abandoned(void);

#endif
