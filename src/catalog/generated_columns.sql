-- The columns that hold generated values: the table, the column, the sequence if there is one, and
-- the type. A column that refers to a sequence's column holds values of that sequence too.
WITH RECURSIVE sequence_column (relation, number, sequence) AS (
    SELECT adrelid, adnum, refobjid
    FROM pg_attrdef
    JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid
    JOIN pg_sequence ON refclassid = 'pg_class'::regclass AND seqrelid = refobjid
    UNION
    SELECT refobjid, refobjsubid::int2, objid
    FROM pg_depend
    JOIN pg_sequence ON classid = 'pg_class'::regclass AND seqrelid = objid AND deptype = 'i'
    UNION
    SELECT conrelid, conkey[array_position(confkey, number)], sequence
    FROM sequence_column
    JOIN pg_constraint ON contype = 'f' AND confrelid = relation AND number = ANY (confkey)
)
SELECT DISTINCT coalesce(pg_partition_root(attrelid), attrelid::regclass)::text, attname,
    sequence::regclass::text, atttypid
FROM pg_attribute
LEFT JOIN sequence_column ON relation = attrelid AND number = attnum
WHERE attrelid >= 16384 AND attnum > 0
    AND (sequence IS NOT NULL OR atttypid IN ('xid'::regtype, 'xid8'::regtype)
        OR (atttypid = 'uuid'::regtype AND atthasdef))
ORDER BY 1, 2, 3
