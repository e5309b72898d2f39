CREATE TABLE built_in_suppressions ( -- What the programs' __lsan_default_suppressions returned.
  process_id INTEGER,
  text TEXT
);

CREATE TABLE leak_groups (  -- Sets of accounts whose unreachable blocks hold others, for suppressions.
  id INTEGER PRIMARY KEY,
  account_id INTEGER,       -- with `kind`, the only member; NULL in a union
  kind TEXT,
  first_id INTEGER,         -- a union's two parts, whose ids are lower
  second_id INTEGER
);

CREATE TABLE leak_group_totals ( -- The part of an account's unreachable blocks that a group holds.
  id INTEGER PRIMARY KEY,
  group_id INTEGER,
  account_id INTEGER,
  kind TEXT,
  bytes INTEGER,
  blocks INTEGER
);
