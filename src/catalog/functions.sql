-- Returns one row for each function whose name is in $1 and whose schema is not $2, with the same
-- columns as relations.sql. Built-in functions with the same name and volatility share one row.
SELECT DISTINCT n.name AS unqualified_name,
    CASE WHEN p.oid < 16384 THEN 'B'
         WHEN l.lanname = 'sql' THEN 'Q'
         WHEN l.lanname = 'plpgsql' OR p.prokind = 'a' THEN 'P'
         WHEN l.lanispl THEN 'O'
         ELSE 'C' END AS kind,
    p.provolatile AS volatility,
    CASE WHEN p.oid >= 16384 AND p.prokind <> 'a' THEN p.oid END AS oid,
    n.name,
    '' AS partition_root,
    -- The body, the defaults of the arguments and the SET clauses, each as statements.
    CASE WHEN p.oid >= 16384 THEN concat_ws(';',
        CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN p.prosrc || E'\n' END,
        regexp_replace(pg_get_function_sqlbody(p.oid), '^(BEGIN ATOMIC|RETURN)', 'SELECT 1; SELECT'),
        'SELECT ' || pg_get_expr(p.proargdefaults, 0),
        'SET LOCAL ' || array_to_string(p.proconfig, '; SET LOCAL ')) ELSE '' END AS on_use_sql,
    '' AS on_write_sql,
    '' AS default_sql,
    -- The transition function and the final function of an aggregate.
    CASE WHEN p.oid >= 16384 AND p.prokind = 'a' THEN
        (SELECT jsonb_agg(jsonb_build_array('r', 'c', support.proname))
         FROM pg_aggregate JOIN pg_proc support ON support.oid IN (aggtransfn, aggfinalfn)
         WHERE aggfnoid = p.oid) END AS dependencies,
    NULL AS referenced_columns,
    false AS has_deferrable_constraint,
    false AS has_deferrable_foreign_key
FROM unnest($1) n(name) JOIN pg_proc p ON p.proname = n.name::name
JOIN pg_language l ON l.oid = p.prolang
WHERE p.pronamespace::regnamespace::text <> $2
