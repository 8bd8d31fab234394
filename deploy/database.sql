-- Makes the database and its two roles, unless they are there. `sealtrail init operator` runs it. By hand, give it to
-- psql with the passwords in the environment, as a superuser or as a role with CREATEROLE and CREATEDB.
\set ON_ERROR_STOP on
\getenv owner_password OWNER_PASSWORD
\getenv backend_password BACKEND_PASSWORD

SELECT format('CREATE ROLE %I LOGIN PASSWORD %L', name, password)
FROM (VALUES ('sealtrail_owner', :'owner_password'), ('sealtrail_backend', :'backend_password')) AS wanted (name, password)
WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name) \gexec

-- An admin who is no superuser can give a database only to a role of which they are a member.
SELECT 'GRANT sealtrail_owner TO CURRENT_USER' WHERE NOT pg_has_role('sealtrail_owner', 'USAGE') \gexec

SELECT 'CREATE DATABASE sealtrail OWNER sealtrail_owner ENCODING ''UTF8'' TEMPLATE template0'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'sealtrail') \gexec
REVOKE ALL ON DATABASE sealtrail FROM PUBLIC;
GRANT CONNECT ON DATABASE sealtrail TO sealtrail_backend;
