/*
 * System V shared memory. It needs no descriptor and no file system, so it survives closefrom and chroot,
 * and a segment that is marked for removal can still be attached.
 */
#include "wire/segment.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

/* A segment has such a key only until it is marked for removal, so the key shows that it was abandoned. */
enum { KEY = 0x6d70a000, SERIAL_MASK = 0xfff };

void *mp_segment_attach(int id, size_t size_bytes)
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

void *mp_segment_create(size_t size_bytes, int *id)
{
    unsigned serial = (unsigned)getpid();
    for (int attempts = 0; attempts <= SERIAL_MASK; attempts++) {
        key_t key = (key_t)(KEY | (serial++ & SERIAL_MASK));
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

void mp_segment_detach(void *memory)
{
    shmdt(memory);
}

long mp_segment_users(int id)
{
    struct shmid_ds status;
    return shmctl(id, IPC_STAT, &status) == 0 ? (long)status.shm_nattch : 0;
}

pid_t mp_segment_maker(int id)
{
    struct shmid_ds status;
    return shmctl(id, IPC_STAT, &status) == 0 ? status.shm_cpid : -1;
}

void mp_segments_remove_abandoned(void)
{
    struct shm_info summary;
    for (int index = shmctl(0, SHM_INFO, (struct shmid_ds *)&summary); index >= 0; index--) {
        struct shmid_ds status;
        int id = shmctl(index, SHM_STAT, &status);
        if (id >= 0 && (status.shm_perm.__key & ~SERIAL_MASK) == KEY && status.shm_perm.cuid == geteuid() &&
            status.shm_nattch == 0 && status.shm_cpid > 0 && kill(status.shm_cpid, 0) != 0 && errno == ESRCH)
            shmctl(id, IPC_RMID, NULL);
    }
}
