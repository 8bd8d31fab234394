-- Shares that wait for a replica which was away at their enrolment. Each is signed by the provisioner, and only that
-- replica can read it.
CREATE TABLE parcels (
    target bytea NOT NULL,
    device bytea NOT NULL,
    parcel bytea NOT NULL,
    PRIMARY KEY (target, device)
);

CREATE OR REPLACE FUNCTION grant_backend(backend name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT SELECT ON _sqlx_migrations, expired_rows TO %I', backend);
    EXECUTE format('GRANT SELECT, UPDATE ON head, intake TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT ON devices, packs, runs, blocks, batches, loose_entries, commitments, '
        'false_answers, tree, leaves, checkpoints, events, finding_history, tokens, actions, '
        'compromise_times TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE ON progress, loose_verdicts, archives, sink_cursors, findings, '
        'exports, scrub, cosigned TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON work, entry_tiles TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, DELETE ON purges, export_files, parcels TO %I', backend);
    EXECUTE format('GRANT SELECT, UPDATE, DELETE ON upgrade TO %I', backend);
    EXECUTE format('GRANT UPDATE (id, name, scheme, heartbeat_seconds, retired, replaced, registration_leaf, '
        'replaced_by, orders, expiry, expired_below, labels, duty, awaited_from, seal) ON devices TO %I', backend);
    EXECUTE format('GRANT UPDATE (seal) ON runs, blocks TO %I', backend);
    EXECUTE format('GRANT UPDATE (timestamp_token) ON checkpoints TO %I', backend);
    EXECUTE format('GRANT UPDATE (position, seal) ON actions TO %I', backend);
    EXECUTE format('GRANT UPDATE (revoked, seal) ON tokens TO %I', backend);
    EXECUTE format('GRANT EXECUTE ON FUNCTION free_closed, move_blocks, shrink, erase_rows, expire_rows, '
        'rewrite_blocks, prune_tree TO %I', backend);
END $$;

-- The roles that were backends stay backends.
SELECT grant_backend(rolname) FROM pg_class, aclexplode(relacl) AS granted, pg_roles
WHERE pg_class.oid = 'head'::regclass AND privilege_type = 'UPDATE' AND grantee = pg_roles.oid AND grantee <> relowner;
