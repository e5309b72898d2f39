// The viewer as `memprof view` serves it.
import { start } from './lib/shell.js';
import { addressMap } from './views/address_map.js';
import { allocations } from './views/allocations.js';
import { flame } from './views/flame.js';
import { functions } from './views/functions.js';
import { holders } from './views/holders.js';
import { overview } from './views/overview.js';
import { source } from './views/source.js';
import { sqlConsole } from './views/sql.js';
import { timeline } from './views/timeline.js';
import { zoneTree } from './views/zone_tree.js';

start([overview, timeline, flame, functions, zoneTree, holders, allocations, addressMap, source, sqlConsole]);
