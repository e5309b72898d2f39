/* SQLite's interface. Inside the loadable extension, calls go to the SQLite of the program that loaded it. */
#ifndef MP_STORE_SQLITE_H
#define MP_STORE_SQLITE_H

#ifdef MP_SQLITE_EXTENSION
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

#endif
