//! Losing the database: a restore from last night's dump, and a failover to a synchronous standby.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use sealtrail_stack::{HeldPort, Running, Stack, as_postgres, signal, wait_for};

use super::{await_fault, await_soundness, run};
use crate::completeness::Proven;
use crate::{NONE, http, lines, short_epochs};

fn await_line(stack: &Stack, name: &str, line: &str) {
    wait_for(line, || stack.run(&["cat", name]).text().ends_with(line).then_some(()));
}

#[test]
fn after_a_restore_the_station_and_the_gateway_bring_back_all_that_was_acknowledged() {
    let mut stack = Stack::start();
    let held = HeldPort::new().unwrap();
    let address = held.address.to_string();
    let start_gateway = |stack: &Stack| {
        let mut gateway =
            stack.command(&["gateway", "--tcp", &address, "--keep-delivered", "3d", "--retry-refused", "1s"]);
        Running(gateway.stderr(Stdio::null()).spawn().unwrap())
    };
    let log = |stack: &Stack, name: &str, text: &str| {
        wait_for("the gateway", || TcpStream::connect(&address).ok()).write_all(&stack.sign(name, text)).unwrap();
        await_line(stack, name, text);
    };
    let gateway = start_gateway(&stack);
    stack.provision("pump", &[]);
    log(&stack, "pump", &lines(5));
    let last_night = stack.dump();
    log(&stack, "pump", "ALARM\n");
    stack.provision("meter", &["--label", "site=leeds"]);
    log(&stack, "meter", &lines(2));
    let before = ["pump", "meter"].map(|name| (name, stack.audit(name).counts()));
    run(&stack, "export meter -o before.zip").expect(0);
    drop(gateway);

    // The steps of docs/recovery.md.
    stack.replace_database(&last_night);
    stack.sql("ALTER ROLE sealtrail_backend LOGIN");
    stack.stop();
    let key = run(&stack, "keygen ledger -o backend/ledger.key --origin second.example").expect(0).text();
    let old = stack.trust().ledger_keys.remove(0).key;
    run(&stack, &format!("trust add-key ledger {}", key.trim())).expect(0);
    run(&stack, &format!("trust retire-key ledger {old}")).expect(0);
    stack.restart();
    run(&stack, "record-restore -o record --person officer --reason fire").expect(0);
    for witness in ["witness-1", "witness-2"] {
        run(&stack, &format!("witness --dir {witness} --accept-restore record")).expect(0);
    }
    wait_for("the loss to show", || {
        stack.audit("pump").findings().iter().map(|it| &it[..7]).eq(["missing"]).then_some(())
    });

    let _gateway = start_gateway(&stack);
    await_line(&stack, "pump", "ALARM\n");
    assert!(run(&stack, "audit --all --wait").expect(1).text().contains("it lost 1 of the whole fleet's devices"));
    run(&stack, "audit --all --wait --lost-devices 1").expect(0);
    await_fault(&stack, "witnesses", "sealtrail register");
    assert!(run(&stack, "register").expect(0).stderr.contains("Registered 1 again; the backend had 1"));
    for (name, counts) in before {
        let audit = wait_for("the entries", || Some(stack.audit(name)).filter(|audit| audit.counts() == counts));
        assert_eq!((audit.basis(), audit.caveats(), audit.findings()), ((0, "witnessed"), vec!["restored"], vec![]));
    }
    assert_eq!(stack.get("/devices?labels=site=leeds")["total"], 1);
    run(&stack, "audit --all --wait").expect(0);
    await_soundness(&stack);

    // What was exported from the old ledger outlasts later changes of keys.
    stack.keep_checkpoint("last");
    run(&stack, &format!("trust retire-key ledger {old} --after last")).expect_error("another ledger");
    run(&stack, "rotate -o update.json").expect(0);
    run(&stack, "verify before.zip").expect(0);
}

#[test]
fn a_failover_to_a_synchronous_standby_under_load_loses_nothing_and_forks_no_witness() {
    let stack = Stack::start();
    let mut device = stack.model("pump", short_epochs());
    let mut rules = fs::File::options().append(true).open(stack.path("postgres/pg_hba.conf")).unwrap();
    writeln!(rules, "host replication all 127.0.0.1/32 scram-sha-256").unwrap();
    stack.sql("SELECT pg_reload_conf()");
    let folder = sealtrail_stack::folder_for_postgres();
    let data = folder.path().join("standby");
    let programs = format!("/usr/lib/postgresql/{}/bin", stack.read("postgres/PG_VERSION").trim());
    let program = |name: &str| as_postgres(&format!("{programs}/{name}"));
    let backup = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname", &stack.env["DATABASE_URL"]];
    sealtrail_stack::run(program("pg_basebackup").args(backup).arg("-D").arg(&data), b"").expect(0);
    let held = HeldPort::new().unwrap();
    let port = held.address.port().to_string();
    let mut standby =
        Running(program("postgres").args(["-p", &port, "-D"]).arg(&data).stderr(Stdio::null()).spawn().unwrap());
    stack.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
    wait_for("the standby", || (stack.sql("SELECT sync_state FROM pg_stat_replication") == "sync").then_some(()));

    let (acknowledged, stop) = (AtomicU32::new(0), AtomicBool::new(false));
    let await_more = || {
        let wanted = acknowledged.load(Ordering::Relaxed) + 200;
        wait_for("acknowledgements", || (acknowledged.load(Ordering::Relaxed) >= wanted).then_some(()));
    };
    std::thread::scope(|scope| {
        let _ending = crate::faults::SetOnDrop(&stop);
        scope.spawn(|| {
            while !stop.load(Ordering::Relaxed) {
                let first = acknowledged.load(Ordering::Relaxed);
                let entries = device.run(first..first + 10);
                wait_for("an acknowledgement", || stack.client.post_frames(&device.frames(&entries)).ok());
                acknowledged.store(first + 10, Ordering::Relaxed);
            }
        });
        await_more();
        stack.audit_with("pump", &["--state", "kept"]);

        // The standby takes over the primary's address: `up` starts whatever lies in its folder.
        signal(stack.up_pid(), "SIGSTOP");
        signal(stack.pid("postgres.pid"), "SIGQUIT");
        wait_for("the primary to go", || (!stack.path("postgres/postmaster.pid").exists()).then_some(()));
        sealtrail_stack::run(program("pg_ctl").args(["promote", "-D"]).arg(&data), b"").expect(0);
        standby.stop();
        fs::rename(stack.path("postgres"), stack.path("postgres.lost")).unwrap();
        fs::rename(&data, stack.path("postgres")).unwrap();
        signal(stack.up_pid(), "SIGCONT");
        await_more();
    });

    assert_eq!(stack.sql("SELECT substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)"), "00000002");
    let audit = stack.audit_with("pump", &["--wait", "--strict", "--full", "--state", "kept"]);
    assert_eq!((audit.basis(), audit.counts()), ((0, "witnessed"), [acknowledged.into_inner().into(), 0, 0]));
    assert_eq!(stack.findings("pump"), NONE);
    await_soundness(&stack);
    for url in stack.witness_urls() {
        let metrics = String::from_utf8(http::call("GET", &format!("{url}/metrics"), None, b"").body).unwrap();
        assert!(metrics.contains("witness_forked 0") && metrics.contains("owed_checkpoints 0"), "{metrics}");
    }
}
