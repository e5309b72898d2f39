/* Follows the program into the programs it starts. These also run in the child of a vfork. */
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks/resolve.h"
#include "preload/session/environment.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

/* The first argument gets the child's pid, or a descriptor for it. */
typedef int spawn_function(int *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,
                           char *const[], char *const[]);

static struct {
    int (*execve)(const char *, char *const[], char *const[]);
    int (*execvpe)(const char *, char *const[], char *const[]);
    int (*fexecve)(int, char *const[], char *const[]);
    int (*execveat)(int, const char *, char *const[], char *const[], int);
    spawn_function *posix_spawn, *posix_spawnp, *pidfd_spawn, *pidfd_spawnp;
    pid_t (*pidfd_getpid)(int);
    int (*system)(const char *);
    FILE *(*popen)(const char *, const char *);
    int (*pclose)(FILE *);
} real;

void mp_hooks_exec_resolve(void)
{
    real.execve = mp_real_next("execve");
    real.execvpe = mp_real_next("execvpe");
    real.fexecve = mp_real_next("fexecve");
    real.execveat = mp_real_next("execveat");
    real.posix_spawn = mp_real_next("posix_spawn");
    real.posix_spawnp = mp_real_next("posix_spawnp");
    real.pidfd_spawn = mp_real_next("pidfd_spawn");
    real.pidfd_spawnp = mp_real_next("pidfd_spawnp");
    real.pidfd_getpid = mp_real_next("pidfd_getpid");
    real.system = mp_real_next("system");
    real.popen = mp_real_next("popen");
    real.pclose = mp_real_next("pclose");
}

static void tell_collector(enum mp_request_kind kind, pid_t pid, const char *program)
{
    struct mp_internal_section section = mp_internal_begin();
    struct mp_mailbox_request *request = mp_process_request(kind, program);
    if (request) {
        request->body.pid = pid;
        mp_mailbox_send(request);
        mp_mailbox_end(request);
    }
    mp_internal_end(&section);
}

static size_t room_for(char *const *variables)
{
    mp_startup();
    int saved_errno = errno;
    size_t room = mp_process_is_recording() ? mp_environment_room(variables) : 0;
    errno = saved_errno;
    return room;
}

enum exec_form { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_FOLDER };

static int follow_exec(enum exec_form form, int fd, const char *path, char *const *arguments,
                       char *const *variables, int flags)
{
    size_t needed = room_for(variables);
    char *room[needed + 1];
    if (needed)
        variables = mp_environment_complete(variables, room);
    tell_collector(MP_REQUEST_EXPECT, getpid(), path && *path ? path : "a program given by descriptor");
    if (form == BY_PATH)
        real.execve(path, arguments, variables);
    else if (form == BY_SEARCH)
        real.execvpe(path, arguments, variables);
    else if (form == BY_DESCRIPTOR)
        real.fexecve(fd, arguments, variables);
    else
        real.execveat(fd, path, arguments, variables, flags);
    tell_collector(MP_REQUEST_EXEC_FAILED, getpid(), NULL);
    return -1;
}

MP_EXPORT int execve(const char *path, char *const arguments[], char *const variables[])
{
    return follow_exec(BY_PATH, -1, path, arguments, variables, 0);
}

MP_EXPORT int execv(const char *path, char *const arguments[])
{
    return follow_exec(BY_PATH, -1, path, arguments, environ, 0);
}

MP_EXPORT int execvpe(const char *file, char *const arguments[], char *const variables[])
{
    return follow_exec(BY_SEARCH, -1, file, arguments, variables, 0);
}

MP_EXPORT int execvp(const char *file, char *const arguments[])
{
    return follow_exec(BY_SEARCH, -1, file, arguments, environ, 0);
}

MP_EXPORT int fexecve(int fd, char *const arguments[], char *const variables[])
{
    return follow_exec(BY_DESCRIPTOR, fd, NULL, arguments, variables, 0);
}

MP_EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const variables[], int flags)
{
    return follow_exec(BY_FOLDER, fd, path, arguments, variables, flags);
}

static int follow_exec_list(enum exec_form form, const char *path, const char *first, va_list *rest,
                            bool with_variables)
{
    size_t count = 0;
    va_list counting;
    va_copy(counting, *rest);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(*rest, char *);
    return follow_exec(form, -1, path, arguments, with_variables ? va_arg(*rest, char **) : environ, 0);
}

#define LIST_HOOK(name, form, with_variables) \
    MP_EXPORT int name(const char *path, const char *first, ...) \
    { \
        va_list rest; \
        va_start(rest, first); \
        int result = follow_exec_list(form, path, first, &rest, with_variables); \
        va_end(rest); \
        return result; \
    }

LIST_HOOK(execl, BY_PATH, false)
LIST_HOOK(execle, BY_PATH, true)
LIST_HOOK(execlp, BY_SEARCH, false)

static pid_t pid_of(int pidfd)
{
    struct mp_internal_section section = mp_internal_begin();
    pid_t pid = real.pidfd_getpid(pidfd);
    mp_internal_end(&section);
    return pid;
}

static int follow_spawn(spawn_function *const *spawn, int *result, const char *path,
                        const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                        char *const *arguments, char *const *variables)
{
    size_t needed = room_for(variables);
    char *room[needed + 1];
    if (needed)
        variables = mp_environment_complete(variables, room);
    int child;
    int error = (*spawn)(&child, path, actions, attributes, arguments, variables);
    if (error)
        return error;
    bool is_pidfd = spawn == &real.pidfd_spawn || spawn == &real.pidfd_spawnp;
    tell_collector(MP_REQUEST_SPAWNED, is_pidfd ? pid_of(child) : child, path);
    if (result)
        *result = child;
    else if (is_pidfd)
        syscall(SYS_close, child);
    return 0;
}

MP_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const variables[])
{
    return follow_spawn(&real.posix_spawn, pid, path, actions, attributes, arguments, variables);
}

MP_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[],
                           char *const variables[])
{
    return follow_spawn(&real.posix_spawnp, pid, file, actions, attributes, arguments, variables);
}

/* These two are withdrawn before glibc 2.39. */
MP_EXPORT int pidfd_spawn(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const variables[])
{
    return follow_spawn(&real.pidfd_spawn, pidfd, path, actions, attributes, arguments, variables);
}

MP_EXPORT int pidfd_spawnp(int *pidfd, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const arguments[],
                           char *const variables[])
{
    return follow_spawn(&real.pidfd_spawnp, pidfd, file, actions, attributes, arguments, variables);
}

/*
 * system and popen take `environ` and spawn inside libc, so a scrubbed one is completed for their duration.
 */
enum { LOAN_POINTERS = 4096 };
static char *loan[LOAN_POINTERS];

static char **lend_environment(void)
{
    char **own = environ;
    size_t needed = room_for(own);
    if (needed && needed <= LOAN_POINTERS && own != loan)
        environ = mp_environment_complete(own, loan);
    return own;
}

static void restore_environment(char **own)
{
    if (environ == loan)
        environ = own;
}

MP_EXPORT int system(const char *command)
{
    char **own = lend_environment();
    int status = real.system(command);
    restore_environment(own);
    return status;
}

MP_EXPORT FILE *popen(const char *command, const char *mode)
{
    char **own = lend_environment();
    FILE *stream = real.popen(command, mode);
    restore_environment(own);
    if (stream && mp_control)
        mp_control->open_pipes++;
    return stream;
}

MP_EXPORT int pclose(FILE *stream)
{
    mp_startup();
    int status = real.pclose(stream);
    if (mp_control)
        mp_control->open_pipes--;
    return status;
}
