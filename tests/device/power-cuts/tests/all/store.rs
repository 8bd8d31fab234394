//! The key store: wear, builds that do not match the key, and the frozen vectors through the whole signer.
use sealtrail_power_cuts::{
    board::Board,
    cells::Cells,
    judge::{Judge, entries, index_of},
    story::deliver,
};
use sealtrail_signer::{
    Factory, Status,
    device::{Geometry, Layout, Mode, Time},
    image::{ImageArgs, life},
};
use serde_json::Value;

fn eeprom(mode: Mode) -> Layout {
    ImageArgs { storage_mode: mode, ..ImageArgs::default() }.layout().unwrap()
}

/// Lives some days at the rates in `args`, and gives the years until the most worn unit of each region is spent.
fn measured_years(factory: &Factory, args: &ImageArgs, days: u32) -> Vec<f64> {
    let mut device = Board::device(factory, args.layout().unwrap(), 0);
    for _ in 0..days * args.boots_per_day as u32 {
        device.start().unwrap();
        for _ in 0..(args.entries_per_day / args.boots_per_day) as u32 {
            device.log(6, &[b'x'; 32]).unwrap();
            if args.storage_mode == Mode::Outbox {
                deliver(&mut device).unwrap();
            }
        }
    }
    let most_worn = device.port().regions.iter().map(|cells| *cells.erases.iter().max().unwrap());
    most_worn.map(|erases| 100_000.0 / f64::from(erases) * f64::from(days) / 365.25).collect()
}

#[test]
fn a_meter_that_logs_once_a_second_wears_the_eeprom_as_slowly_as_estimated() {
    let factory = Judge::with_epoch_length(1024).factory;
    let args = ImageArgs { entries_per_day: 86_400.0, ..ImageArgs::default() };
    let measured = measured_years(&factory, &args, 2)[0];
    let estimate = life(&factory, &args).unwrap().key_years;
    println!("key slots: {measured:.1} years by two days' wear, {estimate:.1} by the estimate");
    assert!(measured > 15.0 && (0.85..1.15).contains(&(measured / estimate)));
}

#[test]
fn the_estimate_counts_the_wear_of_boots_and_of_an_outbox() {
    let factory = Judge::with_epoch_length(16).factory;
    let args =
        ImageArgs { storage_mode: Mode::Outbox, entries_per_day: 400.0, boots_per_day: 10.0, ..ImageArgs::default() };
    let measured = measured_years(&factory, &args, 10);
    let estimate = life(&factory, &args).unwrap();
    for ratio in [measured[0] / estimate.key_years, measured[1] / estimate.outbox_years.unwrap()] {
        assert!((0.85..1.2).contains(&ratio), "{measured:?} against {estimate:?}");
    }
}

#[test]
fn a_port_that_does_not_match_the_key_halts_before_it_writes() {
    let factory = Judge::with_epoch_length(256).factory;
    let good = eeprom(Mode::Tally);
    let with_keys = |keys| Layout { keys, ..good };
    for (layout, status) in [
        (Layout { mode: Mode::Pipe, ..good }, Status::MODE),
        (with_keys(Geometry { size: 2048, ..good.keys }), Status::LAYOUT),
        (with_keys(Geometry { erase_size: 512, ..good.keys }), Status::LAYOUT),
        (with_keys(Geometry { bit_programmable: false, write_size: 4, ..good.keys }), Status::LAYOUT),
        (with_keys(Geometry { write_size: 3, ..good.keys }), Status::LAYOUT),
        (Layout { mode: Mode::Outbox, ..good }, Status::LAYOUT),
    ] {
        let image = factory.region(good.mode, good.keys).unwrap();
        let mut device = Board::device_with(vec![Cells::holding(good.keys, &image)], layout, 0);
        assert_eq!((device.start(), device.log(6, b"x")), (Err(status), Err(status)), "{layout:?}");
        assert_eq!(device.port().operations, 0);
    }
}

#[test]
fn a_signer_that_has_not_started_or_has_stopped_refuses_every_call() {
    let mut device = Board::device(&Judge::with_epoch_length(4).factory, eeprom(Mode::Outbox), 0);
    for _ in 0..2 {
        let calls = [device.log(6, b"x"), device.prepare(), device.heartbeat(), device.dropped(1), device.flush()];
        let more = [device.resend(), device.receive(b"x"), device.transmit().map(drop), device.close(), device.stop()];
        assert_eq!([calls, more], [[Err(Status::STOPPED); 5]; 2]);
        device.start().unwrap();
        device.stop().unwrap();
    }
}

#[test]
fn a_failed_link_halts_a_tally_and_the_next_start_explains_the_gap() {
    let mut judge = Judge::with_epoch_length(256);
    let mut device = Board::device(&judge.factory, eeprom(Mode::Tally), 0);
    device.start().unwrap();
    device.port().link_is_down = true;
    assert_eq!(device.log(6, b"lost"), Err(Status::LINK));
    device.port().link_is_down = false;
    assert_eq!(device.log(6, b"refused"), Err(Status::LINK));
    device.start().unwrap();
    assert_eq!(judge.audit(&device.port().wire).findings(), [("possibly_lost", 1, 1)]);
}

#[test]
fn the_longest_epoch_is_tallied_to_its_end() {
    let mut judge = Judge::with_epoch_length(65_536);
    let good = eeprom(Mode::Tally);
    let mut device = Board::device(&judge.factory, Layout { keys: Geometry { size: 17_408, ..good.keys }, ..good }, 0);
    device.start().unwrap();
    (1..65_536).for_each(|_| device.heartbeat().unwrap());
    device.flush().unwrap();
    device.port().wire.clear();
    device.start().unwrap();
    let restart = entries(&device.port().wire).pop().unwrap();
    assert_eq!((index_of(&restart), &restart[12..17]), (65_536, &[3, 0xff, 0xff, 0, 0][..]));
    assert_eq!(
        judge.audit(&device.port().wire).findings(),
        [("missing", 1, 65_534), ("possibly_lost", 65_535, 65_535)]
    );
}

#[test]
fn the_whole_signer_reproduces_the_vectors_epoch_records_included() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../../../vectors/signing.json")).unwrap();
    let bytes = |value: &Value| hex::decode(value.as_str().unwrap()).unwrap();
    let mut compared = 0;
    for case in cases.iter().filter(|case| case["scheme"] == "flrsha") {
        let factory = Factory {
            device_id: bytes(&case["device_id"]).try_into().unwrap(),
            scheme: 1,
            suite: if case["suite"] == "ascon" { 1 } else { 2 },
            epoch_length: 256,
            index_limit: 1 << 28,
            seeds: case["seeds"].as_array().unwrap().iter().map(|seed| bytes(seed).try_into().unwrap()).collect(),
            fixed_key: None,
        };
        let vectors = &case["entries"].as_array().unwrap()[..5];
        let mut device = Board::device(&factory, eeprom(Mode::Pipe), 0);
        for index in 0..=256 {
            let vector = vectors.iter().find(|vector| vector["index"] == index).unwrap_or(&vectors[1]);
            let flags = vector["flags"].as_u64().unwrap() as u8;
            device.port().time = Time { milliseconds: vector["time"].as_u64().unwrap(), is_unix: flags & 8 != 0 };
            match index {
                0 => device.start(),
                256 => device.prepare(),
                _ => device.log(flags & 7, &bytes(&vector["payload"])),
            }
            .unwrap();
        }
        let signed = entries(&device.port().handed);
        for vector in vectors {
            assert_eq!(signed[vector["index"].as_u64().unwrap() as usize], bytes(&vector["entry"]));
            compared += 1;
        }
    }
    assert_eq!(compared, 15);
}
