/*
 * System V shared memory. It needs no descriptor and no file system, so it survives closefrom and chroot,
 * and a segment marked for removal can still be attached, yet goes with its last user.
 */
#ifndef MP_WIRE_SEGMENT_H
#define MP_WIRE_SEGMENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>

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
    *id = shmget(IPC_PRIVATE, size_bytes, IPC_CREAT | SHM_NORESERVE | 0600);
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
