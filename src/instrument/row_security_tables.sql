-- Returns one row for each table with row-level security: a flag that is true if its policies apply
-- to the current role, and the role that sessions need for FORCE ROW LEVEL SECURITY to apply.
-- An owner that bypasses policies is replaced by pg_database_owner, which exists on every server.
SELECT row_security_active(c.oid),
       CASE WHEN NOT relforcerowsecurity OR row_security_active(c.oid) THEN NULL
            WHEN rolsuper OR rolbypassrls THEN 'pg_database_owner'
            ELSE rolname END
FROM pg_class c JOIN pg_roles r ON r.oid = relowner
WHERE relrowsecurity
ORDER BY c.oid
