/* Stops the work on a request when the browser no longer waits for it. */
#ifndef MP_SERVER_WATCH_H
#define MP_SERVER_WATCH_H

#include "query/tables/capture.h"

/* Cancels the capture's queries if the socket is closed or shut down before mp_watch_end. */
struct mp_watch *mp_watch_begin(int socket_fd, struct mp_capture *capture, GError **error);
void mp_watch_end(struct mp_watch *watch);

#endif
