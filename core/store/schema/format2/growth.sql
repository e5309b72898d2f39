CREATE TEMP VIEW site_growth AS SELECT *, NULL AS until_ns FROM main.site_growth;
