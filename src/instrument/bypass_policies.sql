-- For each table whose policies apply to the current role, generates the statements that add a
-- permissive bypass policy and add the bypass condition to each restrictive policy.
SELECT format('CREATE POLICY pgweave_sees_all ON %s USING (pgweave_internal.sees_all());',
              c.oid::regclass)
    || coalesce((
         SELECT string_agg(format('ALTER POLICY %I ON %s', polname, polrelid::regclass) || concat(
           ' USING (pgweave_internal.sees_all() OR ' || pg_get_expr(polqual, polrelid) || ')',
           ' WITH CHECK (pgweave_internal.sees_all() OR '
             || pg_get_expr(polwithcheck, polrelid) || ')',
           ';'), '')
         FROM pg_policy WHERE polrelid = c.oid AND NOT polpermissive), '')
FROM pg_class c
WHERE relrowsecurity AND row_security_active(c.oid)
  AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND polname = 'pgweave_sees_all')
