-- Its stacks hold no wrappers.
CREATE TEMP VIEW locations AS SELECT *, 0 AS wrapper, function NOT GLOB '*+0x*' AND function NOT GLOB '0x*' AS named,
  NULL AS symbol
FROM main.locations;

CREATE TEMP VIEW stack_rows AS SELECT id, locations, text FROM main.stack_rows;
