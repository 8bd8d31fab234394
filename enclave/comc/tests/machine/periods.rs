use sealtrail_comc::boundary::Call;
use sealtrail_comc::identity::{Identity, PERIOD_SECONDS};
use sealtrail_protocol::{Answer, Fault, Parameters};

use crate::rig::{BORN, Rig, item, receipt};

const YEAR: u64 = 31_556_952;

fn advance(rig: &mut Rig, now: u64) {
    rig.sealed = rig.call(Call::Advance { now }).unwrap().bytes;
}

#[test]
fn the_key_evolves_daily_under_one_identity_and_never_goes_back() {
    let mut rig = Rig::new(1);
    let device = rig.enrol(Parameters::default());
    let identity = rig.status().description.id;
    for (now, period) in [(BORN + PERIOD_SECONDS - 1, 0), (BORN + PERIOD_SECONDS, 1), (BORN + YEAR, 365), (0, 365)] {
        advance(&mut rig, now);
        rig.restart();
        assert_eq!(rig.assert_answers(&receipt([item(&device, 0)]), &[&device]).certificate.period, period);
        assert_eq!(rig.status().description.id, identity);
    }
}

#[test]
fn a_key_stolen_in_one_period_certifies_nothing_for_an_earlier_one() {
    let mut rig = Rig::new(1);
    let device = rig.enrol(Parameters::default());
    let request = receipt([item(&device, 0)]);
    let genuine = rig.assert_answers(&request, &[&device]);
    let first_key = Identity::unseal(&rig.machine, &rig.sealed).unwrap().certificate_key.encode()[6..38].to_vec();
    advance(&mut rig, BORN + 5 * PERIOD_SECONDS);

    let mut stolen = Identity::unseal(&rig.machine, &rig.sealed).unwrap().certificate_key;
    assert!(!stolen.encode().windows(32).any(|window| window == first_key));
    stolen.advance_to(0);
    let mut forged = Answer::certify(&stolen, genuine.statement.clone(), genuine.proof);
    assert_eq!(forged.certificate.period, 5);
    for period in 0..5 {
        forged.certificate.period = period;
        assert_eq!(forged.check(stolen.identity(), 1, &request.subject(), 1), Err(Fault::BadCertificate));
    }
}

#[test]
fn the_periods_outlast_twenty_years_and_warn_two_years_before_they_end() {
    let mut rig = Rig::new(1);
    let device = rig.enrol(Parameters::default());
    advance(&mut rig, BORN + 20 * YEAR);
    assert_eq!(rig.status().warning(), None);
    advance(&mut rig, BORN + (8191 - 729) * PERIOD_SECONDS);
    assert!(rig.status().warning().unwrap().contains("end in 729 days"));
    advance(&mut rig, u64::MAX);
    assert!(rig.status().warning().unwrap().contains("last certificate key"));
    rig.assert_answers(&receipt([item(&device, 0)]), &[&device]);
}
