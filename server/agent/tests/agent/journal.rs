//! Real journal files, which systemd-journal-remote writes and journalctl reads.

use std::fs;

use sealtrail_protocol::content::LossCause;

use crate::host::{Host, numbered};

const JOURNAL: &str = "[journal]\ndirectory = 'journal'\n";
const START: u64 = 1_772_366_400_000;

/// An entry in the export format. Each hundred is another boot.
fn entry(number: usize, fields: &str, message: &[u8]) -> Vec<u8> {
    let (time, boot) = ((START + number as u64) * 1000, number / 100 + 1);
    let head = format!("__REALTIME_TIMESTAMP={time}\n__MONOTONIC_TIMESTAMP={}\n_BOOT_ID={boot:032x}\n", number + 1);
    [head.as_bytes(), fields.as_bytes(), b"MESSAGE\n", &(message.len() as u64).to_le_bytes(), message, b"\n\n"].concat()
}

fn plain(numbers: std::ops::Range<usize>) -> Vec<Vec<u8>> {
    numbers.map(|number| entry(number, "", format!("entry {number}").as_bytes())).collect()
}

fn write(host: &Host, file: &str, entries: &[Vec<u8>]) {
    fs::create_dir_all(host.path("journal")).unwrap();
    fs::write(host.path("export"), entries.concat()).unwrap();
    host.run(&format!("/lib/systemd/systemd-journal-remote --output=journal/{file}.journal export"));
}

#[test]
fn each_entry_keeps_its_bytes_severity_time_and_unit() {
    let mut host = Host::new();
    let long = vec![b'x'; 200_000];
    let ssh = "PRIORITY=3\n_SYSTEMD_UNIT=ssh.service\nSYSLOG_IDENTIFIER=sshd\n_SOURCE_REALTIME_TIMESTAMP=5000\n";
    write(&host, "a", &[entry(0, ssh, b"two\nlines \xff"), entry(1, "_COMM=cron\n", &long), entry(2, "", b"end")]);
    let _agent = host.start_with(JOURNAL);
    host.await_line("end");
    let found: Vec<_> = host.messages().into_iter().map(|it| (it.source, it.severity, it.time, it.text)).collect();
    assert_eq!(found[0], ("journal:ssh.service/sshd".into(), 3, 5, b"two\nlines \xff".into()));
    assert!(found[1] == ("journal:/cron".into(), 6, START + 1, long) && found.len() == 3);
    host.expect_clean_audit();
}

#[test]
fn entries_arrive_once_across_boots_new_files_and_kills() {
    let mut host = Host::with(sealtrail_power_cuts::judge::Judge::with_epoch_length(16));
    let mut entries = plain(0..300);
    let mut expected = numbered("entry", 0..500);
    expected[5] = "y".repeat(1_500_000);
    entries[5] = entry(5, "", expected[5].as_bytes());
    write(&host, "a", &entries);
    fs::write(host.path("agent.toml"), JOURNAL).unwrap();
    for step in [4, 4, 6, 7] {
        let strace = format!("strace -D -qq -o /dev/null -e trace=/^rename -e inject=/^rename:signal=KILL:when={step}");
        assert_eq!(host.start_under(&strace, "--config agent.toml").end(), None);
    }
    let _agent = host.start_with(JOURNAL);
    host.await_line("entry 299");
    write(&host, "a", &plain(300..400));
    write(&host, "b", &plain(400..500));
    host.await_line("entry 499");
    assert!(host.lines() == expected);
    host.expect_clean_audit();
}

#[test]
fn a_vacuum_that_overtakes_the_agent_is_signed_as_lost() {
    let host = Host::new();
    write(&host, "a", &plain(0..3));
    let agent = host.start_with(JOURNAL);
    host.await_line("entry 2");
    agent.stop();
    write(&host, "a", &plain(3..6));
    write(&host, "b", &plain(6..8));
    fs::remove_file(host.path("journal/a.journal")).unwrap();
    let _agent = host.start_with(JOURNAL);
    host.await_line("entry 7");
    assert_eq!(host.lines(), [numbered("entry", 0..3), numbered("entry", 6..8)].concat());
    assert_eq!(host.loss_causes(), [LossCause::Gone]);
}

#[test]
fn units_choose_entries_and_only_journald_can_say_that_it_dropped_some() {
    let host = Host::new();
    let id = "MESSAGE_ID=a596d6fe7bfa4994828e72309e95d61e\n";
    let entries = [
        entry(0, "_SYSTEMD_UNIT=other.service\n", b"other"),
        entry(1, &format!("{id}_TRANSPORT=journal\n_SYSTEMD_UNIT=app.service\n"), b"a pretence"),
        entry(2, &format!("{id}_TRANSPORT=driver\nOBJECT_SYSTEMD_UNIT=app.service\n"), b"Suppressed 9 messages"),
    ];
    write(&host, "a", &entries);
    let _agent = host.start_with(&format!("{JOURNAL}units = ['app']"));
    host.await_line("Suppressed 9 messages");
    assert_eq!(host.lines(), ["a pretence", "Suppressed 9 messages"]);
    assert_eq!(host.loss_causes(), [LossCause::Overrun]);
}
