-- A hosted service may grant each new table to the roles of a site's visitors.
DO $$
DECLARE
    exposed record;
BEGIN
    FOR exposed IN
        SELECT DISTINCT pg_class.oid::regclass AS name, COALESCE(quote_ident(rolname), 'PUBLIC') AS role
        FROM pg_class CROSS JOIN aclexplode(relacl) LEFT JOIN pg_roles ON pg_roles.oid = grantee
        WHERE relname IN ('joblock_runs', 'joblock_state', 'joblock_history', 'joblock_log', 'joblock_output')
        AND pg_table_is_visible(pg_class.oid) AND pg_has_role(relowner, 'USAGE')
        AND (grantee = 0 OR rolname IN ('anon', 'authenticated') AND grantee <> relowner)
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', exposed.name, exposed.role);
    END LOOP;
END $$;
