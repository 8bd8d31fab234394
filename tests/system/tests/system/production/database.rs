//! PostgreSQL as a managed service gives it: with no superuser, behind a pooler, read-only, or away.

use std::fs;
use std::net::TcpStream;
use std::process::Stdio;

use sealtrail_stack::{HeldPort, Running, Stack, as_postgres, signal, wait_for};

use super::{faults, run};
use crate::{http, lines};

#[test]
fn an_admin_who_is_no_superuser_can_install_and_can_do_so_again() {
    let stack = Stack::start();
    let url = stack.env["DATABASE_URL"].replace("/sealtrail", "/postgres");
    let empty = "ALTER ROLE sealtrail_backend RENAME TO former; DROP DATABASE sealtrail WITH (FORCE);
        CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD 'p@ss word'";
    Stack::psql(&url, empty).expect(0);
    let admin = format!("postgresql://admin:p%40ss%20word@{}", url.rsplit('@').next().unwrap());
    let init =
        format!("init operator --root host --url https://logs.example.org --database {admin} --database-capacity 5GB");

    let first = run(&stack, &init).expect(0);
    assert_eq!(run(&stack, &init).expect(0).text(), first.text());
    let settings = stack.read("host/etc/sealtrail/backend.toml");
    assert!(settings.contains("postgresql://sealtrail_backend:st1_") && !settings.contains("admin"));
    assert_eq!(
        stack.sql("SELECT name, tableowner FROM tokens, pg_tables WHERE tablename = 'tokens'"),
        "admin|sealtrail_owner"
    );
    let said = run(&stack, &init.replace("%20word", "")).expect_error("password authentication failed").stderr;
    assert!(!said.contains("p@ss") && !said.contains("p%40ss"));
}

#[test]
fn behind_pgbouncer_commits_still_wait_for_the_disk_and_shared_sessions_are_refused() {
    let stack = Stack::start();
    // A commit that would not wait for the disk fails here.
    stack.sql(
        "ALTER DATABASE sealtrail SET synchronous_commit = off;
        ALTER TABLE tokens ADD CHECK (current_setting('synchronous_commit') = 'on') NOT VALID",
    );
    let direct = stack.backend_env()["SEALTRAIL_DATABASE_URL"].clone();
    let (login, server) = direct.trim_end_matches("/sealtrail").split_once("@127.0.0.1:").unwrap();
    let held = HeldPort::new().unwrap();
    let port = held.address.port();
    let folder = sealtrail_stack::folder_for_postgres();
    let database = |mode| format!("{mode} = host=127.0.0.1 port={server} dbname=sealtrail pool_mode={mode}\n");
    let settings = format!(
        "[databases]\n{}{}[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = plain\nauth_file = users\ndefault_pool_size = 30\n",
        database("session"),
        database("transaction")
    );
    fs::write(folder.path().join("ini"), settings).unwrap();
    fs::write(
        folder.path().join("users"),
        format!("\"sealtrail_backend\" \"{}\"\n", login.rsplit(':').next().unwrap()),
    )
    .unwrap();
    let mut pgbouncer = as_postgres("/usr/sbin/pgbouncer");
    let _pooler = Running(pgbouncer.arg("ini").current_dir(&folder).stderr(Stdio::null()).spawn().unwrap());
    wait_for("PgBouncer", || TcpStream::connect(("127.0.0.1", port)).ok());

    let through = |mode| format!("{login}@127.0.0.1:{port}/{mode}");
    let mut shared = stack.command(&["serve"]);
    shared.envs(stack.backend_env()).env("SEALTRAIL_DATABASE_URL", through("transaction"));
    sealtrail_stack::run(&mut shared, b"").expect_error("pool_mode=session");

    let (_backend, url) = stack.serve(&[("SEALTRAIL_DATABASE_URL", &through("session"))]);
    run(&stack, &format!("token --url {url} create pooled --role reader")).expect(0);
    stack.provision("pump", &["--url", &url]);
    stack.pipe(&["send", "--url", &url], &stack.sign("pump", lines(3))).expect(0);
    assert_eq!(stack.audit_with("pump", &["--wait", "--url", &url]).counts(), [4, 0, 0]);
}

#[test]
fn a_database_that_is_read_only_or_away_makes_the_backend_unready_and_is_named() {
    let stack = Stack::start();
    let await_readiness = |words: &str| {
        let says_it =
            |reply: &http::Response| reply.status == 503 && reply.json()["detail"].as_str().unwrap().contains(words);
        wait_for(words, || Some(http::admin(&stack, "GET", "/api/v1/health/ready", b"")).filter(says_it));
    };
    stack.sql("ALTER SYSTEM SET default_transaction_read_only = on; SELECT pg_reload_conf()");
    await_readiness("read-only");
    assert!(faults(&stack, "").concat().contains("The database is read-only"));

    // `up` would start it again.
    signal(stack.up_pid(), "SIGSTOP");
    signal(stack.pid("postgres.pid"), "SIGQUIT");
    await_readiness("not available");
    wait_for("the cause", || {
        stack.read("backend.log").contains("cannot connect to PostgreSQL at 127.0.0.1").then_some(())
    });
    assert!(stack.read("backend.log").contains("Connection refused"));
}
