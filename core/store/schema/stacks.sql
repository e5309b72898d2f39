CREATE TABLE modules (      -- Executables and libraries that stacks pass through.
  id INTEGER PRIMARY KEY,
  path TEXT,
  name TEXT,                -- the file name alone
  build_id TEXT,            -- hexadecimal; NULL when the file has none
  size INTEGER,
  modified_ns INTEGER       -- the file's modification time, since 1970
);

CREATE TABLE locations (    -- A function at an address. Inlining gives one address several rows.
  id INTEGER PRIMARY KEY,
  module_id INTEGER,        -- NULL for code outside any file, such as JIT code
  address INTEGER,          -- as objdump shows it: a byte of the call, or of the sampled instruction
  function TEXT,            -- module+0xoffset when there is no symbol
  file TEXT,
  line INTEGER,
  inlined INTEGER,          -- 1: inlined into the next frame
  text TEXT                 -- as a callstack shows it
);

CREATE TABLE stack_rows (   -- Read it through the views `stacks` and `stack_frames`.
  id INTEGER PRIMARY KEY,
  function TEXT,
  file TEXT,
  line INTEGER,
  text TEXT,                -- NULL for a deep stack, whose text is put together when it is asked for
  locations TEXT            -- a JSON array of their ids, innermost first
);

CREATE VIEW stacks AS SELECT -- Call stacks. Of those that differ only in addresses, sites name the first.
  id,
  function,                 -- the first frame after allocator wrappers
  file, line,
  -- Innermost first: f (a.c:1) <- g (b.c:2)
  coalesce(text, (SELECT group_concat(l.text, ' <- ')
                  FROM json_each(locations) f CROSS JOIN locations l ON l.id = f.value)) AS callstack
FROM stack_rows;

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
