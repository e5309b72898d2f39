/*
 * System V shared memory. It needs no descriptor and no file system, so it survives closefrom and chroot,
 * and a segment marked for removal can still be attached, yet goes with its last user.
 */
#ifndef MP_WIRE_SEGMENT_H
#define MP_WIRE_SEGMENT_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

/* A segment has such a key only until it is marked for removal. It identifies one whose maker was killed
 * first. */
enum { MP_SEGMENT_KEY = 0x6d70a000, MP_SEGMENT_SERIAL_MASK = 0xfff };

/* NULL unless the segment has exactly that size. */
static inline void *mp_segment_attach(int id, size_t size_bytes)
{
    struct shmid_ds status;
    if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != size_bytes)
        return NULL;
    void *memory = shmat(id, NULL, 0);
    if ((intptr_t)memory == -1)
        return NULL;
    madvise(memory, size_bytes, MADV_DONTDUMP);
    return memory;
}

static inline void *mp_segment_create(size_t size_bytes, int *id)
{
    unsigned serial = (unsigned)getpid();
    for (int attempts = 0; attempts <= MP_SEGMENT_SERIAL_MASK; attempts++) {
        key_t key = (key_t)(MP_SEGMENT_KEY | (serial++ & MP_SEGMENT_SERIAL_MASK));
        *id = shmget(key, size_bytes, IPC_CREAT | IPC_EXCL | SHM_NORESERVE | 0600);
        if (*id >= 0 || errno != EEXIST)
            break;
    }
    if (*id < 0)
        return NULL;
    void *memory = mp_segment_attach(*id, size_bytes);
    shmctl(*id, IPC_RMID, NULL);
    return memory;
}

/* How many address spaces have it. */
static inline long mp_segment_users(int id)
{
    struct shmid_ds status;
    return shmctl(id, IPC_STAT, &status) == 0 ? (long)status.shm_nattch : 0;
}

#endif
