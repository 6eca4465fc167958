-- Lists the name and body of each function that users wrote in SQL or PL/pgSQL.
SELECT proname, coalesce(pg_get_function_sqlbody(p.oid), prosrc)
FROM pg_proc p JOIN pg_language l ON l.oid = prolang
WHERE p.oid >= 16384 AND lanname IN ('sql', 'plpgsql')
