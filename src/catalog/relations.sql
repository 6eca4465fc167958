-- Returns one row for each user relation whose name is in $1 and whose schema is not $2. The columns
-- are those of ObjectColumn. The letters in `dependencies` are the values of DependencyEvent and
-- DependencyKind.
SELECT n.name AS unqualified_name,
    c.relkind AS kind,
    '' AS volatility,
    c.oid,
    c.oid::regclass AS name,
    CASE WHEN c.relispartition THEN pg_partition_root(c.oid) ELSE c.oid::regclass END AS partition_root,
    concat_ws(';',
        CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END,
        CASE WHEN c.relrowsecurity THEN
            (SELECT string_agg(concat_ws(',', pg_get_expr(polqual, polrelid),
                                         pg_get_expr(polwithcheck, polrelid)), ',')
             FROM pg_policy WHERE polrelid = c.oid) END) AS on_use_sql,
    concat_ws(';',
        CASE c.relkind WHEN 'p' THEN pg_get_partkeydef(c.oid) END,
        (SELECT string_agg(substring(pg_get_triggerdef(oid) FROM ' WHEN (.*) EXECUTE '), ';')
         FROM pg_trigger
         WHERE c.relhastriggers AND tgrelid = c.oid AND NOT tgisinternal AND tgname !~ '^.pgweave'),
        (SELECT string_agg(substring(pg_get_ruledef(oid) FROM ' AS\s(.*)'), ';') FROM pg_rewrite
         WHERE c.relhasrules AND ev_class = c.oid AND ev_type <> '1'),
        (SELECT string_agg(pg_get_expr(conbin, conrelid), ',') FROM pg_constraint
         WHERE conrelid = c.oid),
        (SELECT string_agg(concat_ws(',', pg_get_expr(indexprs, indrelid),
                                     pg_get_expr(indpred, indrelid)), ',')
         FROM pg_index WHERE indrelid = c.oid)) AS on_write_sql,
    concat((SELECT string_agg(pg_get_expr(adbin, adrelid), ',') FROM pg_attrdef
            WHERE adrelid = c.oid)) AS default_sql,
    (SELECT json_agg(json_build_array(event, kind, name)) FROM (
        -- Child tables, which are read and written with their parent.
        SELECT event, kind, child.relname
        FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid,
            (VALUES ('r', 'r'), ('w', 'w')) operations(event, kind)
        WHERE c.relhassubclass AND inhparent = c.oid
        UNION ALL
        -- The functions of the user's triggers.
        SELECT 'w', 'c', proname
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE c.relhastriggers AND tgrelid = c.oid AND NOT tgisinternal AND tgname !~ '^.pgweave'
        UNION ALL
        -- The sequences that the table or one of its partition ancestors owns.
        SELECT 'f', 'r', s.relname
        FROM pg_depend JOIN pg_class s ON s.oid = objid AND s.relkind = 'S'
        WHERE refclassid = 'pg_class'::regclass AND classid = refclassid
          AND refobjid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)))
        UNION ALL
        -- The checks and referential actions of foreign keys. Each is an internal trigger on one
        -- operation: in tgtype, 4 is INSERT, 8 is DELETE and 16 is UPDATE.
        SELECT CASE WHEN tgtype & 4 > 0 THEN 'i' WHEN tgtype & 8 > 0 THEN 'd'
                    WHEN proname ~ '_check_' THEN 'u' ELSE 'k' END,
            CASE WHEN proname ~ 'setdefault' THEN 'f' WHEN proname ~ 'cascade_del' THEN 'd'
                 WHEN proname ~ 'cascade|setnull' THEN 'w' ELSE 'r' END,
            other.relname
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid JOIN pg_class other ON other.oid = tgconstrrelid
        WHERE c.relhastriggers AND tgrelid = c.oid AND tgisinternal
    ) d(event, kind, name)) AS dependencies,
    (SELECT json_agg(DISTINCT attname) FROM pg_attribute
     JOIN pg_index ON indrelid = attrelid AND indisunique AND attnum = ANY (indkey)
     WHERE c.relhastriggers AND attrelid = c.oid) AS referenced_columns,
    deferrable_triggers.has_constraint AS has_deferrable_constraint,
    deferrable_triggers.has_foreign_key AS has_deferrable_foreign_key
FROM unnest($1) n(name) JOIN pg_class c ON c.relname = n.name::name,
    LATERAL (SELECT coalesce(bool_or(contype <> 'f'), false), coalesce(bool_or(contype = 'f'), false)
             FROM pg_trigger JOIN pg_constraint k ON k.oid = tgconstraint
             WHERE c.relhastriggers AND tgrelid = c.oid AND tgdeferrable
    ) deferrable_triggers(has_constraint, has_foreign_key)
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't'
  AND c.relnamespace::regnamespace::text <> $2
