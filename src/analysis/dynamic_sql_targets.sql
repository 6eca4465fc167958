-- Returns the code of each user function and each column default. A trigger function in C (language
-- 13) is assumed to read the system clock.
SELECT coalesce(pg_get_function_sqlbody(oid),
                CASE WHEN prolang <> 13 THEN prosrc
                     WHEN prorettype = 'trigger'::regtype THEN 'clock_timestamp()'
                     ELSE '' END)
FROM pg_proc
WHERE oid >= 16384 AND pronamespace::regnamespace::text <> 'pgweave_internal'
UNION ALL
SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
