use rogue_comc::{Lie, Rogue};
use sealtrail_host::local::Mode;
use sealtrail_protocol::Parameters;
use sealtrail_verifier::Decision;
use sealtrail_verifier::finding::FalseCause;

use crate::site::Site;

#[test]
fn each_lie_is_laid_at_the_liars_door_with_its_cause_and_the_entries_still_verify() {
    let site = Site::up(Mode::Native);
    let mut victim = site.provision(Parameters::default());
    let mut bystander = site.provision(Parameters::default());
    let entries = victim.log(5);
    for (name, lie, cause) in [
        ("1a", Lie::BadCertificate, FalseCause::BadCertificate),
        ("2b", Lie::BadProof, FalseCause::BadProof),
        ("3a", Lie::WrongPoints, FalseCause::Contradicted),
    ] {
        site.kill(name);
        let rogue = Rogue::start(&site.path(name), lie, &[victim.id()]).unwrap();
        site.assert_verifies(&mut bystander);
        let judgement = site.judge(&victim, &entries, &[]);
        assert_eq!(judgement.decisions, [Decision::Verified; 5]);
        let blamed: Vec<_> =
            judgement.false_answers.iter().map(|(it, _)| (it.accusation.comc, it.accusation.cause)).collect();
        assert_eq!(blamed, [(site.comc(name).identity, cause)]);
        assert!(rogue.lies_told() > 0);
    }
}
