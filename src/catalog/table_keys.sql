-- Returns one row for each user table `c`, with the columns of TableKeysColumn. The caller appends a
-- further condition on `c`. The columns of a key are a list of [name, is_hashed, type OID], sorted by
-- name, which for a foreign key is the name of the referenced column.
WITH attributes AS NOT MATERIALIZED (
    -- A column is text-comparable if equal values have the same text in every session.
    SELECT attrelid, attnum, attname, atttypid,
        (atttypid IN (16, 20, 21, 23, 25, 26, 1043, 2950)
         OR (SELECT typtype = 'e' FROM pg_type WHERE oid = atttypid))
        AND coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true)
        AS is_text_comparable
    FROM pg_attribute)
SELECT c.oid::regclass AS name,
    coalesce(pg_partition_root(c.oid), c.oid::regclass) AS partition_root,
    c.relkind = 'p' AS is_partitioned,
    NOT EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)) AS has_no_inheritance,
    (SELECT json_agg(attname) FROM pg_attribute
     WHERE attrelid = c.oid AND attgenerated <> '') AS generated_columns,
    (SELECT concat_ws(' OR ', CASE WHEN bit_or(tgtype) & 16 > 0 THEN 'UPDATE' END,
                      CASE WHEN bit_or(tgtype) & 8 > 0 THEN 'DELETE' END)
     FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 3 = 3) AS before_trigger_events,
    -- Each is [is_strictly_unique, columns, is_primary]. The main key comes first.
    (SELECT json_agg(json_build_array(
                i.indisunique AND i.indpred IS NULL AND i.indexprs IS NULL,
                (SELECT json_agg(json_build_array(a.attname, i.indisunique AND a.is_text_comparable,
                                                  a.atttypid::int8) ORDER BY a.attname)
                 FROM attributes a
                 WHERE a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1])),
                i.indisprimary)
            ORDER BY NOT i.indisprimary, i.indpred IS NOT NULL OR i.indexprs IS NOT NULL, i.indexrelid)
     FROM pg_index i WHERE i.indrelid = c.oid AND (i.indisunique OR i.indisexclusion)) AS unique_keys,
    -- Each is [referenced table, columns]. The columns are hashed only if they give the whole digest
    -- of the referenced table's primary key.
    (SELECT json_agg(json_build_array(
                coalesce(pg_partition_root(f.confrelid), f.confrelid::regclass)::text,
                (SELECT json_agg(json_build_array(attname,
                                                  is_primary AND is_parent_hashed AND is_digest_complete,
                                                  atttypid::int8) ORDER BY parent_name)
                 FROM (SELECT a.attname, a.atttypid, p.attname AS parent_name,
                           p.is_text_comparable AS is_parent_hashed,
                           bool_and(a.is_text_comparable OR NOT p.is_text_comparable) OVER ()
                               AS is_digest_complete,
                           (SELECT indisprimary FROM pg_index WHERE indexrelid = f.conindid) AS is_primary
                       FROM unnest(f.conkey, f.confkey) k(child_attnum, parent_attnum)
                       JOIN attributes a ON a.attrelid = c.oid AND a.attnum = child_attnum
                       JOIN attributes p ON p.attrelid = f.confrelid AND p.attnum = parent_attnum
                 ) columns)))
     FROM pg_constraint f WHERE f.conrelid = c.oid AND f.contype = 'f') AS foreign_keys,
    (SELECT json_agg(coalesce(pg_partition_root(tgconstrrelid), tgconstrrelid::regclass)::text)
     FROM pg_trigger t JOIN pg_constraint f ON f.oid = t.tgconstraint
     WHERE tgrelid = c.oid AND f.confrelid = c.oid AND tgtype & 8 > 0) AS referencing_tables
FROM pg_class c
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384
