/* The addresses at which the collector listens. See wire/handshake.h. */
#ifndef MP_SESSION_SOCKETS_H
#define MP_SESSION_SOCKETS_H

enum { MP_SOCKETS = 2 };

/* One that cannot be had, as without /dev/shm, is -1. */
void mp_sockets_listen(const char *name, int sockets[MP_SOCKETS]);

/* Removes the path, if this process listens at one. */
void mp_sockets_remove(void);

/* Removes those that killed collectors of this user have left. */
void mp_sockets_remove_abandoned(void);

#endif
