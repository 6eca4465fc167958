-- The caller puts "PREPARE name" before this text.
-- Lists the readable tables and materialized views that have a page.
AS SELECT oid::regclass
FROM pg_class
WHERE oid >= 16384 AND relpersistence <> 't'
  AND (relkind = 'r' OR (relkind = 'm' AND relispopulated))
  AND has_table_privilege(oid, 'SELECT') AND pg_relation_size(oid) > 0
