/* From the spool into ClickHouse, each reading once. */
#ifndef MP_PUSH_DELIVERY_H
#define MP_PUSH_DELIVERY_H

#include "query/push/clickhouse.h"

/* The member of a spooled reading that has the columns which all its rows share. */
#define MP_COMMON_COLUMNS "common"

/* Sends what is in the spool, the oldest first. After a failure the rest stays there. */
bool mp_deliver(const char *spool, struct mp_clickhouse *server, GError **error);

#endif
