//! Storage images, and the estimate of their life.
use clap::Parser;
use sealtrail_signer::{
    Factory, Status,
    image::{ImageArgs, intel_hex, life, table_source, write_extras},
};
use std::{fs, os::unix::fs::PermissionsExt};

#[derive(Parser)]
struct Provision {
    #[command(flatten)]
    image: ImageArgs,
}

fn args(line: &str) -> ImageArgs {
    Provision::parse_from(["provision"].into_iter().chain(line.split_whitespace())).image
}

fn factory(epoch_length: u32, index_limit: u32) -> Factory {
    Factory {
        device_id: [7; 16],
        scheme: 1,
        suite: 1,
        epoch_length,
        index_limit,
        seeds: vec![[9; 16]; 3],
        fixed_key: None,
    }
}

#[test]
fn a_flash_image_covers_its_partition_across_a_64k_boundary() {
    let factory = factory(256, 1 << 28);
    let args = args("--medium flash --base-address 0xfe000");
    let mut segment = 0;
    let mut written = Vec::new();
    for record in ihex::Reader::new(&intel_hex(&factory, &args).unwrap()) {
        match record.unwrap() {
            ihex::Record::ExtendedLinearAddress(high) => segment = u32::from(high) << 16,
            ihex::Record::Data { offset, value } => written.extend((segment + u32::from(offset)..).zip(value)),
            other => assert_eq!(other, ihex::Record::EndOfFile),
        }
    }
    let region = factory.region(args.storage_mode, args.layout().unwrap().keys).unwrap();
    assert_eq!(region.len(), 16_384);
    assert!(written.into_iter().eq((0xfe000..).zip(region.iter().copied())));
}

#[test]
fn an_image_that_cannot_work_is_refused_with_the_reason() {
    for (epoch_length, line, reason) in [
        (16_384, "", "cannot hold two slots"),
        (256, "--region-size 4096 --base-address 16", "past the EEPROM"),
        (256, "--region-size 1000", "a multiple of that"),
        (256, "--write-size 4", "need --medium flash"),
        (256, "--medium flash", "needs --base-address"),
        (256, "--medium flash --base-address 0x100", "multiple of the erase size"),
        (256, "--medium flash --base-address 0 --write-size 3", "power of two"),
        (256, "--medium flash --base-address 0 --erase-size 0", "a multiple of it"),
        (256, "--storage-mode outbox --outbox-size 512", "two or more whole pages"),
    ] {
        let error = intel_hex(&factory(epoch_length, 1 << 28), &args(line)).unwrap_err().to_string();
        assert!(error.contains(reason), "{line}: {error}");
    }
}

#[test]
fn the_documented_settings_last_a_meter_fifteen_years() {
    for mode in ["tally", "pipe"] {
        let args = args(&format!("--storage-mode {mode} --entries-per-day 86400 --boots-per-day 1"));
        let life = life(&factory(1024, 1 << 30), &args).unwrap();
        assert!(life.years() > 15.0 && !life.to_string().contains("warning"), "{life}");
    }
}

#[test]
fn the_settings_for_zephyr_last_ten_years_at_one_entry_a_second() {
    for (epoch_length, options) in [
        (16_384, "--storage-mode pipe"),
        (4096, "--storage-mode tally --region-size 0x32000"),
        (16_384, "--storage-mode outbox --outbox-size 0x400000"),
    ] {
        let args = args(&format!("--medium flash --base-address 0 --entries-per-day 86400 {options}"));
        let life = life(&factory(epoch_length, 1 << 29), &args).unwrap();
        assert!((10.0..14.0).contains(&life.years()), "{options}: {life}");
    }
}

#[test]
fn an_estimate_names_the_rates_that_it_assumes() {
    let report = life(&factory(256, 1 << 28), &args("--boots-per-day 0.5")).unwrap().to_string();
    assert!(report.ends_with("at --entries-per-day 1440 and --boots-per-day 0.5"), "{report}");
}

#[test]
fn a_short_life_comes_with_a_warning_that_names_the_part() {
    let report = |line| life(&factory(256, 1 << 28), &args(line)).unwrap().to_string();
    assert!(report("--entries-per-day 86400").contains("warning: the indexes last only 8.4 years"));
    assert!(report("--entries-per-day 86400 --storage-mode outbox").contains("warning: the outbox pages"));
    assert!(report("--boots-per-day 1000").contains("warning: the key slots"));
    assert_eq!(report("--entries-per-day 0 --boots-per-day 0").matches("over 1000 years").count(), 3);
}

#[test]
fn every_code_in_the_header_is_explained_under_its_own_name() {
    let codes = include_str!("../../../device/core/sealtrail.h").lines().filter_map(|line| {
        let (name, number) = line.trim().trim_end_matches(',').split_once(" = ")?;
        Some((name.starts_with("SEALTRAIL_ERR_").then_some(name)?, number.parse().ok()?))
    });
    let mut last = 0;
    for (name, number) in codes {
        let text = Status(number).to_string();
        assert!(text.starts_with(&format!("{name}: ")) && text.contains("; ") && text.len() < 127, "{text}");
        last = number;
    }
    assert_eq!(Status(last + 1).to_string(), "unknown status");
}

fn esem2() -> Factory {
    let mut factory = factory(256, 1 << 28);
    (factory.scheme, factory.fixed_key) = (4, Some([5; 32]));
    factory
}

#[test]
fn the_table_file_is_private_and_never_overwrites() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("table.c");
    let args = ImageArgs { table_out: Some(path.clone()), ..ImageArgs::default() };

    let refusal = write_extras(&factory(256, 1 << 28), &args).unwrap_err().to_string();
    assert!(refusal.contains("--scheme esem2") && !path.exists(), "{refusal}");
    write_extras(&esem2(), &args).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_to_string(&path).unwrap(), *table_source(&esem2()).unwrap());

    fs::write(&path, "mine").unwrap();
    assert!(write_extras(&esem2(), &args).unwrap_err().to_string().contains("table.c: File exists"));
    assert_eq!(fs::read(&path).unwrap(), b"mine");

    write_extras(&esem2(), &ImageArgs { table_out: Some(folder.path().into()), ..args }).unwrap();
    assert!(folder.path().join("07".repeat(16) + ".c").exists());
}

#[test]
fn an_esem2_image_for_the_avr_warns_when_no_table_is_asked_for() {
    let warns = |line: &str| life(&esem2(), &args(line)).unwrap().to_string().contains("--table-out");
    assert_eq!(["", "--table-out t.c", "--medium flash"].map(warns), [true, false, false]);
}
