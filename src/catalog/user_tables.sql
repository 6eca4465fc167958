-- Lists the readable ordinary tables that users created.
SELECT oid::regclass
FROM pg_class
WHERE oid >= 16384 AND relpersistence <> 't' AND relkind = 'r'
  AND has_table_privilege(oid, 'SELECT')
ORDER BY oid
