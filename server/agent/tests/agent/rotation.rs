//! The follower through every way of rotating, both while it watches and while it is stopped.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use sealtrail_agent::follow::{Step, Trail, forbid};
use tempfile::TempDir;

struct Log {
    folder: TempDir,
    trail: Trail,
    is_watching: bool,
    now: Instant,
    /// Files get their times from this, since the kernel's clock for them is coarse.
    modified: SystemTime,
    line: Vec<u8>,
    /// The lines, and each loss in angle brackets.
    read: Vec<String>,
}

/// Runs the story with a follower that stays up, and with one that starts again from its saved place at each read.
fn both_ways(story: impl Fn(&mut Log)) {
    for is_watching in [true, false] {
        println!("is_watching: {is_watching}");
        let folder = TempDir::new().unwrap();
        let trail = Trail::begin(&folder.path().join("app.log"), None, |_| false).unwrap();
        let (now, modified) = (Instant::now(), SystemTime::now());
        story(&mut Log { folder, trail, is_watching, now, modified, line: Vec::new(), read: Vec::new() });
    }
}

impl Log {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write_to(&mut self, name: &str, text: &str) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        self.modified += Duration::from_secs(1);
        file.set_modified(self.modified).unwrap();
    }

    fn write(&mut self, text: &str) {
        self.write_to("app.log", text);
    }

    fn shell(&self, script: &str) {
        let status = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).status().unwrap();
        assert!(status.success(), "{script}");
    }

    fn logrotate(&self, settings: &str) {
        let settings = format!("{} {{\n{}\n}}\n", self.path("app.log").display(), settings.replace(", ", "\n"));
        fs::write(self.path("rotate.conf"), settings).unwrap();
        self.shell("chmod 600 rotate.conf; /usr/sbin/logrotate --force --state rotate.state rotate.conf");
    }

    /// Reads for so many seconds of the follower's time.
    fn read_for(&mut self, seconds: u32) {
        if !self.is_watching {
            let rotated_in = self.trail.rotated_in.take();
            self.trail = serde_json::from_value(serde_json::to_value(&self.trail).unwrap()).unwrap();
            self.trail.rotated_in = rotated_in;
        }
        for _ in 0..seconds * 4 {
            self.now += Duration::from_millis(250);
            while self.step() {}
        }
    }

    /// As when the spool is full: it notes rotations, and reads nothing.
    fn look(&mut self) {
        for _ in 0..8 {
            self.now += Duration::from_millis(250);
            self.trail.look(self.now);
        }
    }

    fn step(&mut self) -> bool {
        match self.trail.poll(!self.line.is_empty(), self.now) {
            Step::Bytes(_) => {
                let piece = self.trail.bytes().split_inclusive(|byte| *byte == b'\n').next().unwrap().to_vec();
                self.trail.consume(piece.len());
                self.line.extend(piece);
                if self.line.pop_if(|byte| *byte == b'\n').is_some() {
                    self.end_line();
                }
            }
            Step::LineEnd => self.end_line(),
            Step::Lost(cause) => {
                self.line.clear();
                self.read.push(format!("<{cause:?}>"));
            }
            Step::Idle => return false,
        }
        true
    }

    fn end_line(&mut self) {
        self.read.push(String::from_utf8(std::mem::take(&mut self.line)).unwrap());
    }

    /// What is read from now on, with spaces between.
    #[track_caller]
    fn expect(&mut self, expected: &str) {
        self.read_for(8);
        assert_eq!(std::mem::take(&mut self.read).join(" "), expected);
    }
}

#[test]
fn every_way_in_which_logrotate_rotates_gives_each_line_once_and_in_order() {
    for settings in [
        "create",
        "nocreate, missingok",
        "create, compress",
        "create, compress, delaycompress",
        "copytruncate",
        "copytruncate, compress",
        "copytruncate, compress, delaycompress",
        "create, extension .log, compress",
        "create, compress, compresscmd /usr/bin/xz, compressext .xz, compressoptions -0",
        "create, compress, compresscmd /usr/bin/zstd, compressext .zst",
        "copytruncate, compress, compresscmd /bin/bzip2, compressext .bz2",
        "create, compress, olddir old, createolddir",
    ] {
        println!("{settings}");
        let settings = format!("rotate 4, {settings}");
        both_ways(|log| {
            log.trail.rotated_in = Some(log.path("old"));
            log.write("");
            log.expect("");
            let mut number = 0;
            for rotations in [1, 3, 0, 2, 1] {
                let first = number;
                for rotation in 0..=rotations {
                    log.write(&format!("a{number}\nb{number}\n"));
                    number += 1;
                    if rotation < rotations {
                        log.logrotate(&settings);
                    }
                }
                log.expect(&Vec::from_iter((first..number).map(|it| format!("a{it} b{it}"))).join(" "));
            }
            log.read_for(70);
            log.expect("");
        });
    }
}

#[test]
fn loggers_that_rotate_by_themselves_are_followed() {
    let schemes: [fn(usize) -> String; 5] = [
        // lumberjack, which gives an archive a new time.
        |day| format!("n=app-2026-03-0{day}T00-00-00.000.log; mv app.log $n; gzip <$n >$n.gz; rm $n"),
        // The kubelet, which compresses a file at the next rotation.
        |day| {
            let (old, new) = (format!("app.log.2026030{}-120000", day - 1), format!("app.log.2026030{day}-120000"));
            format!(
                "if [ -e {old} ]; then gzip <{old} >{old}.tmp; mv {old}.tmp {old}.gz; rm {old}; fi; mv app.log {new}"
            )
        },
        // Docker.
        |_| {
            "for n in 3 2 1; do [ ! -e app.log.$n ] || mv app.log.$n app.log.$((n + 1)); done; mv app.log app.log.1"
                .into()
        },
        |day| format!("mv app.log app.{day}.log"),
        // A name that is known only once a file has been seen to take it.
        |day| format!("mv app.log app-{day}.log"),
    ];
    for rotate in schemes {
        both_ways(|log| {
            log.write("0\n");
            log.expect("0");
            for day in 1..=3 {
                log.write(&format!("{day}\n"));
                log.shell(&rotate(day));
            }
            log.write("4\n");
            log.expect("1 2 3 4");
            log.shell(&rotate(4));
            log.write("5\n");
            log.expect("5");
        });
    }
}

#[test]
fn a_link_that_moves_to_each_new_file_is_followed() {
    both_ways(|log| {
        log.write_to("app.20260301", "one\n");
        log.shell("ln -s app.20260301 app.log");
        log.expect("one");
        log.write("two\n");
        log.write_to("app.20260302", "three\n");
        log.write_to("app.20260303", "four\n");
        log.shell("ln -sf app.20260303 app.log");
        log.expect("two three four");
    });
}

#[test]
fn files_that_start_alike_are_told_apart() {
    let banner = "#".repeat(3000);
    for rotate in ["cp app.log app.log.1; : >app.log", "gzip <app.log >app.log.1.gz; rm app.log"] {
        for seen in ["", "one\n"] {
            both_ways(|log| {
                log.write(&format!("{banner}\n{seen}"));
                log.read_for(1);
                log.read.clear();
                log.write("two\n");
                log.shell(rotate);
                log.write(&format!("{banner}\na much longer line\n"));
                log.expect(&format!("two {banner} a much longer line"));
            });
        }
    }
}

#[test]
fn a_line_that_a_truncation_cuts_in_two_is_one_line() {
    both_ways(|log| {
        log.write("one\ntw");
        log.expect("one");
        log.shell("cp app.log app.log.1; : >app.log");
        log.expect("");
        log.write("o\nthree\n");
        log.expect("two three");
    });
}

#[test]
fn the_hole_that_a_writer_leaves_after_a_truncation_is_no_line() {
    both_ways(|log| {
        log.write("one\n");
        log.expect("one");
        log.shell("cp app.log app.log.1; : >app.log; truncate --size 200000 app.log");
        log.write("two\n");
        log.expect("two");
    });
}

#[test]
fn a_writer_that_is_slow_to_move_on_loses_nothing() {
    both_ways(|log| {
        log.write("one\n");
        log.expect("one");
        log.shell("mv app.log app.log.1");
        log.write("two\n");
        log.expect("two");
        log.read_for(70);
        log.write_to("app.log.1", "late\n");
        log.expect("late");
    });
}

#[test]
fn what_goes_unread_is_a_loss_and_no_fragment_is_a_line() {
    for vanish in [": >app.log", "mv app.log app.log.1; : >app.log.1"] {
        both_ways(|log| {
            log.write("one\nhalf a li");
            log.expect("one");
            log.shell(vanish);
            log.write("another line, longer than all before it\n");
            log.expect("<Gone> another line, longer than all before it");
        });
    }
}

#[test]
fn a_removal_is_a_loss_only_if_nobody_held_the_file_open() {
    for start in ["", "one\n"] {
        both_ways(|log| {
            log.write(start);
            log.expect(start.trim());
            log.write("two\n");
            log.shell("ln app.log kept; rm app.log; mkdir elsewhere; mv kept elsewhere");
            log.write("one\nthree\n");
            log.expect(if log.is_watching { "two one three" } else { "<Gone> one three" });
        });
    }
}

#[test]
fn reading_past_the_copy_shows_that_the_truncation_may_have_lost_lines() {
    both_ways(|log| {
        log.write(&"x\n".repeat(600));
        log.shell("cp app.log elsewhere");
        log.write("after the copy\n");
        log.read_for(1);
        log.read.clear();
        log.shell("mv elsewhere app.log.1; : >app.log");
        log.write("new\n");
        log.expect("<Place> new");
    });
}

#[test]
fn a_copy_is_not_read_again_and_is_a_doubt_only_if_nobody_saw_it_made() {
    both_ways(|log| {
        log.write("ok\n");
        log.expect("ok");
        log.logrotate("rotate 2, copy");
        log.write("ok\n");
        log.expect(if log.is_watching { "ok" } else { "ok <Place>" });
        log.expect("");
    });
}

#[test]
fn an_archive_is_awaited_while_it_is_written_and_is_a_loss_if_it_stays_broken() {
    both_ways(|log| {
        log.write("one\n");
        log.expect("one");
        log.write("two\n");
        log.shell("gzip <app.log >whole; head -c 12 whole >app.log.1.gz; rm app.log");
        log.write("three\n");
        log.read_for(2);
        log.shell("cat whole >app.log.1.gz");
        log.expect("two three");

        log.shell("mv app.log app.log.3; echo not gzip >app.log.2.gz");
        log.write("four\n");
        log.read_for(20);
        log.expect("<Unreadable> four");
    });
}

#[test]
fn rotations_from_before_the_start_stay_unread_when_they_are_compressed() {
    both_ways(|log| {
        log.write_to("app.log.1", "old\n");
        log.shell("echo older | gzip >app.log.2.gz");
        log.write("one\n");
        log.trail = Trail::begin(&log.path("app.log"), None, |_| false).unwrap();
        log.expect("one");
        log.logrotate("rotate 4, create, compress, delaycompress");
        log.write("two\n");
        log.expect("two");
    });
}

#[test]
fn a_link_to_the_key_is_never_read() {
    let kept = TempDir::new().unwrap();
    let key = kept.path().join("key");
    fs::write(&key, "seeds\n").unwrap();
    forbid(&key);
    // Its inode must not pass to another test's log.
    std::mem::forget(File::open(&key).unwrap());
    both_ways(|log| {
        std::os::unix::fs::symlink(&key, log.path("app.log")).unwrap();
        log.expect("<Unreadable>");
        assert!(log.trail.fault().unwrap().contains("must not be published"));
    });
}

#[test]
fn rotations_that_were_seen_and_not_read_keep_their_order_through_a_restart() {
    for settings in ["create, compress", "create, compress, delaycompress"] {
        both_ways(|log| {
            for line in ["a\n", "b\n", "c\n", "d\n"] {
                log.write(line);
                log.look();
                log.logrotate(&format!("rotate 9, {settings}"));
                log.look();
            }
            log.write("e\n");
            log.expect("a b c d e");
        });
    }
}

#[test]
fn a_writer_that_stays_with_a_compressed_file_is_read_and_a_restart_repeats_nothing() {
    both_ways(|log| {
        let restarts = !std::mem::replace(&mut log.is_watching, true);
        log.write("one\n");
        log.expect("one");
        let mut writer = File::options().append(true).open(log.path("app.log")).unwrap();
        log.logrotate("rotate 9, create, compress");
        log.write("new\n");
        log.read_for(20);
        writer.write_all(b"late\n").unwrap();
        log.expect("new late");
        log.is_watching = !restarts;
        log.expect(if restarts { "<Place>" } else { "" });
    });
}

#[test]
fn neither_an_empty_archive_nor_a_slow_copy_is_a_loss() {
    both_ways(|log| {
        log.write("one\n");
        log.expect("one");
        for _ in 0..2 {
            log.logrotate("rotate 9, copytruncate, compress");
            log.expect("");
        }
        log.is_watching = true;
        log.write("two\n");
        log.expect("two");
        log.shell("cp app.log app.log.0");
        log.expect("");
        log.shell(": >app.log");
        log.write("three\n");
        log.expect("three");
    });
}
