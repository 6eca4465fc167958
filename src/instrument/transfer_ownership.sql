-- Generates an ALTER ... OWNER TO, without the role name, for each user object whose owner bypasses
-- row-level security.
SELECT format('ALTER %s %s OWNER TO ', kind, name)
FROM (SELECT 1, 'SCHEMA', oid::regnamespace::text, oid, nspowner, oid FROM pg_namespace
      UNION ALL
      SELECT 2 + (relkind = 'S')::int, 'TABLE', oid::regclass::text, oid, relowner, relnamespace
      FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
      UNION ALL
      SELECT 4, 'ROUTINE', oid::regprocedure::text, oid, proowner, pronamespace FROM pg_proc
     ) o(rank, kind, name, id, owner, schema)
JOIN pg_roles r ON r.oid = owner
WHERE id >= 16384 AND (rolsuper OR rolbypassrls) AND pg_has_role(owner, 'USAGE')
  AND schema::regnamespace::text !~ '^(pg_|pgweave_internal)'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = id AND deptype = 'e' AND rank = 4)
ORDER BY rank, id
