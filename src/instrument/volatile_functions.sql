-- Lists the volatile functions and procedures that users wrote in SQL or a procedural language.
-- The caller appends one more condition and the ORDER BY clause.
SELECT p.oid, p.proname, l.lanname, pg_get_functiondef(p.oid)
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE p.oid >= 16384 AND p.provolatile = 'v' AND p.prokind IN ('f', 'p')
  AND (l.lanispl OR l.lanname = 'sql')
  AND p.pronamespace::regnamespace::text !~ '^(pg_temp|pgweave_internal)'
  AND p.prorettype <> 'event_trigger'::regtype
