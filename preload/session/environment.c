#include "preload/session/environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "preload/session/process.h"
#include "preload/session/real.h"
#include "wire/text.h"

#define PRELOAD "LD_PRELOAD"

/* After a session's name: the parent wanted no preload, so the child hides both variables from itself. */
#define HIDDEN_MARK "+"

extern void *__libc_stack_end;

static char shim_path[PATH_MAX];
static char session[MP_SESSION_NAME_BYTES];
static char session_entry[sizeof MP_SESSION_VARIABLE "=" + MP_SESSION_NAME_BYTES];
static char hidden_session_entry[sizeof session_entry + 1];
static bool inherited, hidden, is_barred;

static size_t count_of(char *const *variables)
{
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

static char *value_in(char *const *variables, const char *name)
{
    for (char *value; variables && *variables; variables++)
        if ((value = mp_entry_value(*variables, name)))
            return value;
    return NULL;
}

/* Whether a value of LD_PRELOAD names the shim in a way that works from any folder. */
static bool preloads_shim(const char *list)
{
    const char *name = strrchr(shim_path, '/') + 1;
    size_t name_length = strlen(name);
    while (list && *list) {
        size_t length = strcspn(list, ": ");
        if (length >= name_length && memcmp(list + length - name_length, name, name_length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

static void hide_variables(void)
{
    unsetenv(MP_SESSION_VARIABLE);
    char *list = getenv(PRELOAD);
    char *others = list ? strchr(list, ':') : NULL;
    if (others)
        memmove(list, others + 1, strlen(others + 1) + 1);
    else
        unsetenv(PRELOAD);
}

/* The loader would complain, in every child that runs in another folder, of a path relative to this one. */
static void make_preload_absolute(void)
{
    static char entry[2 * PATH_MAX];
    for (char **variable = environ; variable && *variable; variable++) {
        char *list = mp_entry_value(*variable, PRELOAD);
        size_t length = strlen(mp_shim_path);
        if (list && strncmp(list, mp_shim_path, length) == 0 && strlen(list) < PATH_MAX &&
            !strpbrk(shim_path, ": "))
            *variable = MP_JOIN(entry, PRELOAD "=", shim_path, list + length);
    }
}

void mp_environment_read(void)
{
    /* Before libc's constructor: the kernel left argc, the arguments and the environment on the stack. */
    if (!environ) {
        char **stack = __libc_stack_end;
        environ = stack + 1 + (uintptr_t)stack[0] + 1;
    }
    /* The collector lies beside the library itself, not beside a link to it. */
    if (!realpath(mp_shim_path, shim_path))
        MP_JOIN(shim_path, mp_shim_path[0] == '/' ? "" : "./", mp_shim_path);
    if (strpbrk(shim_path, ": ") && mp_shim_path[0] == '/')
        MP_JOIN(shim_path, mp_shim_path);
    if (mp_shim_path[0] != '/')
        make_preload_absolute();

    const char *value = getenv(MP_SESSION_VARIABLE);
    if (!value || !*value)
        return;
    inherited = true;
    char name[sizeof session];
    char *mark = strchr(MP_JOIN(name, value), HIDDEN_MARK[0]);
    if (mark) {
        *mark = '\0';
        hidden = true;
        hide_variables();
    }
    mp_environment_set_session(name);
}

void mp_environment_attach(const char *path, const char *session_name)
{
    MP_JOIN(shim_path, path);
    mp_environment_set_session(session_name);
}

const char *mp_environment_shim_path(void)
{
    return shim_path;
}

const char *mp_environment_inherited_session(void)
{
    return inherited ? session : NULL;
}

void mp_environment_set_session(const char *name)
{
    MP_JOIN(session, name ? name : "off");
    MP_JOIN(session_entry, MP_SESSION_VARIABLE "=", session);
    MP_JOIN(hidden_session_entry, session_entry, HIDDEN_MARK);
}

void mp_environment_bar_session(void)
{
    is_barred = true;
    mp_environment_set_session(NULL);
}

static char **copy_without(char *const *variables, char **copy, const char *name, const char *other_name)
{
    for (; variables && *variables; variables++)
        if (!mp_entry_value(*variables, name) && !mp_entry_value(*variables, other_name))
            *copy++ = *variables;
    return copy;
}

void mp_environment_publish(void)
{
    const char *present = getenv(MP_SESSION_VARIABLE);
    if (hidden || (present && *present))
        return;
    /* setenv would put a block on the program's heap, and bash replaces it with its own. */
    char **copy = mp_private_pages((count_of(environ) + 2) * sizeof *copy);
    if (!copy)
        return;
    *copy_without(environ, copy, MP_SESSION_VARIABLE, MP_SESSION_VARIABLE) = session_entry;
    environ = copy;
}

size_t mp_environment_room(char *const *variables)
{
    const char *list = value_in(variables, PRELOAD);
    bool preloaded = preloads_shim(list);
    if (preloaded && !is_barred && value_in(variables, MP_SESSION_VARIABLE))
        return 0;
    /* After a chroot or a change of user the library may be out of reach, and the loader would complain. */
    if (!preloaded && (strpbrk(shim_path, ": ") || access(shim_path, R_OK) != 0))
        return 0;
    size_t entry_bytes = sizeof PRELOAD "=:" + strlen(shim_path) + (list ? strlen(list) : 0);
    return count_of(variables) + 3 + entry_bytes / sizeof(char *) + 1;
}

char **mp_environment_complete(char *const *variables, char **room)
{
    const char *list = value_in(variables, PRELOAD);
    bool preloaded = preloads_shim(list);
    char **end =
        copy_without(variables, room, MP_SESSION_VARIABLE, preloaded ? MP_SESSION_VARIABLE : PRELOAD);
    *end++ = preloaded ? session_entry : hidden_session_entry;
    if (!preloaded) {
        char *entry = (char *)(end + 2);
        *end++ = mp_join(entry, SIZE_MAX / 2,
                         (const char *const[]){PRELOAD, "=", shim_path, list ? ":" : "", list, NULL});
    }
    *end = NULL;
    return room;
}
