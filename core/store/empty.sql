-- For the sqlite3 shell: makes the file that every capture starts as. format.h names these numbers.
.output /dev/null
PRAGMA synchronous = OFF;
PRAGMA page_size = 4096;
PRAGMA application_id = 0x6d707266;
PRAGMA user_version = 3;
.read schema/capture.sql
.read schema/stacks.sql
.read schema/heap.sql
.read schema/leaks.sql
.read schema/snapshots.sql
.read schema/holders.sql
.read schema/zones.sql
.read schema/frames.sql
.read schema/cpu.sql
.read schema/memory.sql
.read schema/growth.sql
.read schema/events.sql
INSERT INTO capture_info (state) VALUES ('running');
PRAGMA journal_mode = WAL;
