/* The two variables that carry the shim and its session across an exec. */
#ifndef MP_PRELOAD_SESSION_ENVIRONMENT_H
#define MP_PRELOAD_SESSION_ENVIRONMENT_H

#include <stddef.h>

/* Takes what this image inherited, and removes what its parent's shim put there against the parent's will. */
void mp_environment_read(void);

/* In place of that, in a process that was attached to. Its environment stays as it is. */
void mp_environment_attach(const char *path, const char *session_name);

/* Absolute, so that it holds after a chdir. */
const char *mp_environment_shim_path(void);

/* NULL in the first process of a tree. */
const char *mp_environment_inherited_session(void);

/* NULL tells descendants not to try again. */
void mp_environment_set_session(const char *name);

/* The same as NULL there, also where the program passes on the session that it inherited. */
void mp_environment_bar_session(void);

/* Adds the session to `environ`, for children that are started without passing a hook. */
void mp_environment_publish(void);

/* The room, in pointers, that mp_environment_complete needs; 0 if `variables` will do as it is. */
size_t mp_environment_room(char *const *variables);

/* Builds in `room` a copy of `variables` under which a program is recorded. */
char **mp_environment_complete(char *const *variables, char **room);

#endif
