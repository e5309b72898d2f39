/* Runs a command without the ioctl PAGEMAP_SCAN, as before Linux 6.7, and without process_vm_readv. */
#include <linux/filter.h>
#include <linux/ioctl.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define FAIL(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))

int main(int argc, char **argv)
{
    struct sock_filter steps[] = {LOAD(nr),      UNLESS(SYS_process_vm_readv, 1),
                                  FAIL(EPERM),   UNLESS(SYS_ioctl, 3),
                                  LOAD(args[1]), UNLESS(_IOWR('f', 16, uint64_t[12]), 1),
                                  FAIL(ENOTTY),  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    return execv(argv[1], argv + 1);
}
