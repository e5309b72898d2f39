CREATE TABLE modules (      -- Executables and libraries that stacks pass through.
  id INTEGER PRIMARY KEY,
  path TEXT,
  name TEXT,                -- the file name alone
  build_id TEXT,            -- hexadecimal; NULL when the file has none
  size INTEGER,
  modified_ns INTEGER       -- the file's modification time, since 1970
);

CREATE TABLE symbol_files ( -- Where `memprof symbolize` found a module's symbols, so that `annotate` finds them too.
  module_id INTEGER,
  path TEXT,
  PRIMARY KEY (module_id, path)
) WITHOUT ROWID;

CREATE TABLE packed_rows (  -- Most of accounts, stack_nodes, code_addresses and symbols, if there are many.
  id INTEGER PRIMARY KEY,   -- above 32 bits, the source: from 0, in that order
  data BLOB
);

-- memprof and its extension put all the rows in front of the views that ask this.
CREATE VIEW packed_refusal AS SELECT -- Empty, or else an error that says how to read packed rows.
  p.id >> 32 AS source FROM packed_rows p CROSS JOIN json_each('[]',
  'these rows are packed. Read them with `memprof query FILE SQL`, or load the extension (.load memprof_sqlite),'
  || ' or run `memprof expand FILE` once the recording has ended');

CREATE TABLE code_address_rows ( -- Read it through the view `code_addresses`.
  id INTEGER PRIMARY KEY,
  module_id INTEGER,        -- NULL for code outside any file, such as JIT code
  address INTEGER,          -- as objdump shows it: a byte of the call, or of the sampled instruction
  first_location_id INTEGER, -- its names are the rows of `locations` from here to last_location_id
  last_location_id INTEGER
);

CREATE TABLE stack_node_rows ( -- Read it through the view `stack_nodes`.
  id INTEGER PRIMARY KEY,   -- a `callers_id` elsewhere: the stack whose innermost frame this is
  parent_id INTEGER,        -- the caller's node, whose id is lower; NULL at the outermost frame; 0 where the
                -- callers were not recorded
  address_id INTEGER
);

CREATE TABLE names (        -- Of functions and source files.
  id INTEGER PRIMARY KEY,
  name TEXT
);

CREATE TABLE symbol_rows (  -- Read it through the view `symbols`.
  id INTEGER PRIMARY KEY,
  name TEXT
);

CREATE TABLE location_rows ( -- Read it through the view `locations`.
  id INTEGER PRIMARY KEY,
  module_id INTEGER,
  address INTEGER,
  symbol_id INTEGER,
  function_id INTEGER,      -- this and the next two are rows of `names`
  file_id INTEGER,
  file_name_id INTEGER,     -- without the folders
  line INTEGER,
  offset INTEGER,           -- from the start of a function that has no name
  inlined INTEGER,
  wrapper INTEGER,
  named INTEGER
);

CREATE TABLE stack_rows (   -- Read it through the views `stacks` and `stack_frames`.
  id INTEGER PRIMARY KEY,
  locations TEXT,           -- a JSON array of their ids, innermost first
  text TEXT                 -- the callstack, where expanding has saved it
);

CREATE TABLE free_stacks (  -- Under --free-stacks: the first useful frames of each stack that freed a block.
  callers_id INTEGER PRIMARY KEY,
  stack_id INTEGER
);

CREATE VIEW code_addresses AS SELECT -- The addresses that stacks are made of. Each is named once.
  * FROM code_address_rows WHERE NOT EXISTS (SELECT 1 FROM packed_refusal WHERE source = 2);

CREATE VIEW stack_nodes AS SELECT -- Whole stacks as they were walked, wrappers included, as a tree.
  * FROM stack_node_rows WHERE NOT EXISTS (SELECT 1 FROM packed_refusal WHERE source = 1);

CREATE VIEW symbols AS SELECT -- The linker's names for functions.
  * FROM symbol_rows WHERE NOT EXISTS (SELECT 1 FROM packed_refusal WHERE source = 3);

CREATE VIEW locations AS SELECT -- A function at an address. Inlining gives one address several rows, innermost first.
  id,
  module_id,                -- this and `address` are as in code_addresses
  address,
  function,                 -- without a symbol, module+0xoffset of the function's start
  (SELECT name FROM names WHERE id = file_id) AS file, line,
  inlined,                  -- 1: inlined into the next frame
  -- As a callstack shows it.
  function || CASE
    WHEN file_id THEN ' (' || (SELECT name FROM names WHERE id = file_name_id) || ':' || ifnull(line, 0) || ')'
    WHEN offset THEN printf(' (+0x%x)', offset) ELSE '' END AS text,
  wrapper,                  -- 1: it only passes an allocation on, so a site begins at its caller;
                            -- 2: so does the unnamed code that it calls in its module
  named,                    -- 0: no symbol was found
  (SELECT name FROM symbols WHERE id = symbol_id) AS symbol -- the linker's name, where that differs from `function`
FROM (SELECT *, CASE WHEN function_id THEN (SELECT name FROM names WHERE id = function_id)
                ELSE printf('%s0x%x', (SELECT name || '+' FROM modules WHERE id = module_id),
                            address - ifnull(offset, 0)) END AS function FROM location_rows);

CREATE VIEW stacks AS SELECT -- The frames of sites and of CPU samples. Of those that differ only in addresses, sites name the first.
  id,
  -- The first frame after allocator wrappers.
  CAST(ifnull((SELECT function FROM locations WHERE id = CAST(substr(s.locations, 2) AS INTEGER)), '(unknown)')
       AS TEXT) AS function,
  (SELECT file FROM locations WHERE id = CAST(substr(s.locations, 2) AS INTEGER)) AS file,
  (SELECT line FROM locations WHERE id = CAST(substr(s.locations, 2) AS INTEGER)) AS line,
  -- Innermost first: f (a.c:1) <- g (b.c:2)
  coalesce(text, (SELECT group_concat(l.text, ' <- ') FROM json_each(s.locations) f
                  CROSS JOIN locations l ON l.id = f.value), '(unknown)') AS callstack
FROM stack_rows s;

CREATE VIEW stack_locations AS SELECT -- The frames of each stack, by id alone.
  s.id AS stack_id, f.key AS depth, f.value AS location_id
FROM stack_rows s CROSS JOIN json_each(s.locations) f;

CREATE VIEW stack_frames AS SELECT -- One row for each frame of a stack.
  f.stack_id,
  f.depth,                  -- 0 is the innermost
  l.function, l.file, l.line, m.name AS module,
  l.inlined,                -- 1: inlined into the next frame
  l.address, l.module_id
FROM stack_locations f JOIN locations l ON l.id = f.location_id LEFT JOIN modules m ON m.id = l.module_id;

CREATE VIEW callers AS SELECT -- Whole stacks as text. Each is put together when it is asked for.
  s.id AS callers_id,
  -- As `callstack`, from the first frame after the wrappers to the outermost.
  (WITH RECURSIVE
   -- Outwards, for as long as the start of the site can change. A row has the best start so far, if there is one.
   search(id, parent_id, node_id, first_id, unnamed_module_id, goes_on) AS (
     SELECT s.id + 1, s.id, NULL, NULL, NULL, 1
     UNION ALL SELECT n.id, n.parent_id, CASE WHEN search.first_id IS NULL THEN n.id ELSE search.node_id END,
       CASE WHEN l.wrapper = 2 AND l.module_id = search.unnamed_module_id THEN NULL
         ELSE coalesce(search.first_id, (SELECT min(id) FROM locations WHERE NOT wrapper
                                         AND id BETWEEN a.first_location_id AND l.id)) END,
       CASE l.wrapper WHEN 0 THEN l.module_id WHEN 1 THEN search.unnamed_module_id END,
       (search.unnamed_module_id IS NULL OR search.unnamed_module_id = l.module_id)
         AND (l.wrapper OR NOT l.named AND l.module_id NOT NULL)
     FROM search CROSS JOIN stack_nodes n ON n.id = search.parent_id AND n.id < search.id
     CROSS JOIN code_addresses a ON a.id = n.address_id CROSS JOIN locations l ON l.id = a.last_location_id
     WHERE search.goes_on AND (search.first_id IS NULL OR search.unnamed_module_id NOT NULL)),
   start AS (SELECT CASE WHEN first_id IS NULL THEN s.id ELSE node_id END AS node_id, first_id
             FROM search ORDER BY id LIMIT 1),
   path(id, parent_id, first_id, last_id) AS (
     SELECT n.id, n.parent_id, coalesce(start.first_id, a.first_location_id), a.last_location_id
     FROM start CROSS JOIN stack_nodes n ON n.id = start.node_id CROSS JOIN code_addresses a ON a.id = n.address_id
     UNION ALL SELECT n.id, n.parent_id, a.first_location_id, a.last_location_id
     FROM path CROSS JOIN stack_nodes n ON n.id = path.parent_id AND n.id < path.id
     CROSS JOIN code_addresses a ON a.id = n.address_id)
   SELECT group_concat(l.text, ' <- ') FROM path CROSS JOIN locations l ON l.id BETWEEN first_id AND last_id) AS callers
FROM stack_nodes s;
