-- Exports whose files are kept for a time, and the time that was given for a compromise.

-- `devices` are all that it holds, predecessors included. `file_until` is set while its file may be fetched.
ALTER TABLE exports ADD devices integer[], ADD disclosures jsonb, ADD file_bytes bigint, ADD file_until bigint;
CREATE INDEX ON exports (file_until) WHERE file_until IS NOT NULL;

-- A bundle in pieces, so that any backend can serve it. It is compressed already.
CREATE TABLE export_files (
    export bigint NOT NULL,
    number integer NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (export, number)
);
ALTER TABLE export_files ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE compromise_times (leaf bigint PRIMARY KEY, time bigint NOT NULL);

CREATE INDEX ON devices (number) WHERE replaced;

CREATE OR REPLACE FUNCTION shrink(wanted regclass) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT SET lock_timeout = '2s' AS $$
BEGIN
    IF coalesce(pg_partition_root(wanted), wanted) <> ALL ('{packs, runs, work, progress, loose_entries, loose_verdicts,
        blocks, archives, commitments, entry_tiles, tree, devices, export_files}'::regclass[]) THEN
        RAISE 'no rows go from %', wanted;
    END IF;
    EXECUTE format('CLUSTER %s USING %I', wanted,
        (SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = wanted AND indisprimary));
END $$;

-- Gives a role all that a backend needs. It can add entries, leaves and records, and change none.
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
    EXECUTE format('GRANT SELECT, INSERT, DELETE ON purges, export_files TO %I', backend);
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
