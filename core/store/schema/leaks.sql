CREATE TABLE built_in_suppressions ( -- What the programs' __lsan_default_suppressions returned.
    process_id INTEGER,
    text TEXT
);
