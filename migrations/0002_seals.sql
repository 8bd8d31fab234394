-- Each `seal` is a MAC over its row under a key that the database never sees. A backend fills them in at its next start.

-- Events from `sealed_from` on have seals. While the head has none, the database has not been adopted.
ALTER TABLE head ADD sealed_from bigint NOT NULL DEFAULT 0, ADD seal bytea;
ALTER TABLE events ADD seal bytea;
ALTER TABLE tokens ADD seal bytea;
ALTER TABLE findings ADD seal bytea;

-- A device's seal also covers its leaves that are no entries. They are found by what they say, not by their columns.
ALTER TABLE devices ADD registration_leaf bigint, ADD replaced_by bytea, ADD seal bytea;
CREATE INDEX leaves_subject ON leaves (substr(content, 3, 16));
CREATE INDEX leaves_type ON leaves (substr(content, 2, 1));
DROP INDEX leaves_device_idx, leaves_device_idx1;

-- `leaves` counts the entry leaves ever appended for the device. `forked`: a fork gave its only key away.
ALTER TABLE progress ADD leaves bigint NOT NULL DEFAULT 0, ADD forked boolean NOT NULL DEFAULT false, ADD seal bytea;
UPDATE progress SET leaves = verified, forked = device IN (
    SELECT device FROM findings WHERE resolved IS NULL AND device IS NOT NULL AND detail @> '{"whole_device": true}');

-- A backend of schema 1 that still runs would write rows without seals. These changes make its writes fail instead.
ALTER TABLE head RENAME published TO published_at;
ALTER TABLE work ADD seal bytea NOT NULL DEFAULT '';
ALTER TABLE work ALTER seal DROP DEFAULT;
ALTER TABLE sink_cursors ADD seal bytea NOT NULL DEFAULT '';
ALTER TABLE sink_cursors ALTER seal DROP DEFAULT;

-- Gives a role all that a backend needs. It can add entries, leaves and records, and never change or remove one.
CREATE OR REPLACE FUNCTION grant_backend(backend name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT SELECT ON _sqlx_migrations TO %I', backend);
    EXECUTE format('GRANT SELECT, UPDATE ON head TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT ON devices, entries, receipts, commitments, false_answers, tree, leaves, '
        'checkpoints, events, finding_history, tokens, actions TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE ON progress, verdicts, archives, sink_cursors, findings, exports '
        'TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON work TO %I', backend);
    EXECUTE format('GRANT UPDATE (id, name, scheme, heartbeat_seconds, retired, replaced, registration_leaf, '
        'replaced_by, seal) ON devices TO %I', backend);
    EXECUTE format('GRANT UPDATE (timestamp_token) ON checkpoints TO %I', backend);
    EXECUTE format('GRANT UPDATE (revoked, seal) ON tokens TO %I', backend);
END $$;

-- The roles that were backends stay backends.
SELECT grant_backend(rolname) FROM pg_class, aclexplode(relacl) AS granted, pg_roles
WHERE pg_class.oid = 'head'::regclass AND privilege_type = 'UPDATE' AND grantee = pg_roles.oid AND grantee <> relowner;
