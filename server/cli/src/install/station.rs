//! The parts of those who run no service: the station, which also gathers the public files, and the officers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_comc_client::{CallerKey, files};
use sealtrail_verifier::trust::{Measurement, TrustUpdate};
use sealtrail_verifier::{Trust, TrustedWitness};

use super::host::make_folder;
use super::party::{Installation, Officer, Party, Station, TokenHash, plain_name};
use super::{COMCS, TRUST, client_variables, put_common_files, secret, write_variables};
use crate::keygen::{Kind, public_key, read_or_create};
use crate::settings::load_trust;
use crate::terminal;
use crate::trust::edit::{admit_comc, append_new, set_key};
use crate::trust::{KeyKind, TCB_STATUSES, show};

const INSTALLATION: &str = "installation.json";
const TOKEN: &str = "token";

#[derive(clap::Args)]
pub struct StationArgs {
    /// The station's folder
    #[arg(long, value_name = "DIR", default_value = "station")]
    dir: PathBuf,
}

pub fn init(args: &StationArgs) -> Result<()> {
    make_folder(&args.dir, 0o700)?;
    let station = Station {
        provisioner: public_key(&*read_or_create(Kind::Provisioner, &args.dir.join("provisioner.key"))?),
        caller: CallerKey::load_or_create(&args.dir.join("caller.key"))?.public(),
        token: TokenHash::of(&secret(&args.dir.join(TOKEN))?),
    };
    Party::Station(station).publish(&args.dir)?;
    terminal::say(format_args!(
        "Give it to each custodian. Back up {} once, offline.",
        args.dir.join("provisioner.key").display()
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct OfficerArgs {
    /// A short name, for the public file and the token
    #[arg(value_parser = plain_name)]
    name: String,
    /// The officer's folder
    #[arg(long, value_name = "DIR", default_value = "officer")]
    dir: PathBuf,
}

pub fn init_officer(args: &OfficerArgs) -> Result<()> {
    make_folder(&args.dir, 0o700)?;
    let officer = Officer {
        name: args.name.clone(),
        key: public_key(&*read_or_create(Kind::Officer, &args.dir.join("officer.key"))?),
        token: TokenHash::of(&secret(&args.dir.join(TOKEN))?),
    };
    Party::Officer(officer).publish(&args.dir)?;
    terminal::say("Give it to the station.");
    Ok(())
}

pub fn join(folder: &Path, party: &Party, installation: &Installation) -> Result<()> {
    let path = |name: &str| folder.join(name).display().to_string();
    let mut variables = client_variables(folder, secret(&folder.join(TOKEN))?, installation)?;
    variables.extend(match party {
        Party::Station(_) => vec![
            ("SEALTRAIL_COMCS", path(COMCS)),
            ("SEALTRAIL_PROVISIONER_KEY", path("provisioner.key")),
            ("SEALTRAIL_CALLER_KEY", path("caller.key")),
        ],
        _ => vec![("SEALTRAIL_OFFICER_KEY", path("officer.key"))],
    });
    write_variables(&folder.join("client.env"), "export ", &variables)?;
    terminal::say(format_args!("For commands as the {}: . {}", party.name(), path("client.env")));
    Ok(())
}

#[derive(clap::Args)]
pub struct TrustArgs {
    /// The parties' public files. Later, only those of parties that are new or have changed
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Let seeds go to enclaves with this MRENCLAVE. Build the enclave yourself to learn it
    #[arg(long, value_name = "MRENCLAVE")]
    enclave: Vec<Measurement>,
    /// Let seeds go to platforms with this TCB status, besides UpToDate
    #[arg(long, value_name = "STATUS", value_parser = TCB_STATUSES)]
    tcb: Vec<String>,
    /// Let seeds go to ComCs that have no quote, whose hosts can read them
    #[arg(long)]
    allow_unattested: bool,
    /// For a later change: the update of the trust file to write [default: update-from-FINGERPRINT.json]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    station: StationArgs,
}

pub fn assemble(args: &TrustArgs) -> Result<()> {
    let folder = std::path::absolute(&args.station.dir)?;
    let own = Party::kept_in(&folder)?.into_iter().find(|party| matches!(party, Party::Station(_)));
    let own = own.with_context(|| {
        format!("{} holds no station: run `sealtrail init station`, or give --dir", folder.display())
    })?;
    let before = folder.join(TRUST).exists().then(|| load_trust(&folder.join(TRUST))).transpose()?;
    let mut installation = Installation::new(before.clone().unwrap_or_default());
    if folder.join(INSTALLATION).exists() {
        installation.parties = Installation::read_own(&folder.join(INSTALLATION))?.parties;
    }

    let trust = &mut installation.trust;
    trust.allow_unattested |= args.allow_unattested;
    trust.allowed_enclaves.extend(&args.enclave);
    trust.allowed_tcb_statuses.extend(args.tcb.iter().cloned());
    gather(&mut installation, own.clone())?;
    for file in &args.files {
        gather(&mut installation, Party::receive(file)?).with_context(|| format!("cannot use {}", file.display()))?;
    }
    check(&installation)?;
    ensure!(terminal::agrees("Compare each fingerprint with the one that its party saw.")?, "nothing was written");

    if let Some(before) = before.filter(|before| before.common_fingerprint() != installation.trust.common_fingerprint())
    {
        // It is signed now, since the station is about to have the new file only.
        let provisioner =
            SigningKey::from_bytes(&*files::read_key(&folder.join("provisioner.key"), Kind::Provisioner.name())?);
        let mut update = TrustUpdate::new(&before, &installation.trust);
        update.sign(&before, &provisioner)?;
        let out = args.out.clone().unwrap_or_else(|| format!("update-from-{:.8}.json", update.from).into());
        ensure!(!out.exists(), "{} exists, and somebody may still need it: name another file with -o", out.display());
        files::write_json(&out, &update)?;
        terminal::say(format_args!(
            "Wrote and signed {}. The witnesses' owners sign it too, and the others then follow it.",
            out.display()
        ));
    }
    files::write_json(&folder.join(INSTALLATION), &installation)?;
    put_common_files(&folder, &installation, true)?;
    join(&folder, &own, &installation)?;
    installation.publish(Path::new(INSTALLATION))?;
    terminal::say(format_args!(
        "The other parties give it to `sealtrail join`. Auditors get {}, whose fingerprint you should publish: {}",
        folder.join(TRUST).display(),
        installation.trust.fingerprint()
    ));
    Ok(())
}

/// Lists a party in the trust file, in place of any earlier file of its own.
fn gather(installation: &mut Installation, party: Party) -> Result<()> {
    let earlier = installation.parties.iter().position(|other| other.name() == party.name());
    let trust = &mut installation.trust;
    match (&party, earlier.map(|position| &installation.parties[position])) {
        // A rotation has retired the keys in its file, and only its address and roots may have changed.
        (Party::Operator(new), Some(Party::Operator(old))) if new.caller == old.caller => {}
        (Party::Station(new), Some(Party::Station(old))) if new.provisioner == old.provisioner => {}
        (Party::Operator(_) | Party::Station(_), Some(_)) => bail!("this installation has another {}", party.name()),
        (Party::Officer(new), Some(Party::Officer(old))) if new.key != old.key => {
            bail!("another officer has that name")
        }
        (Party::Witness(new), Some(Party::Witness(old))) if new.key != old.key => {
            bail!("a witness with a new key needs a new name. Retire the old one with `sealtrail trust retire-witness`")
        }
        (Party::Operator(operator), None) => {
            set_key(trust, KeyKind::Ledger, &operator.ledger, None)?;
            set_key(trust, KeyKind::Export, &operator.export.to_string(), None)?;
        }
        (Party::Station(station), None) => {
            set_key(trust, KeyKind::Provisioner, &station.provisioner.to_string(), None)?
        }
        (Party::Officer(officer), _) => set_key(trust, KeyKind::Officer, &officer.key.to_string(), None)?,
        (Party::Replica(replica), _) => {
            ensure!(
                replica.comc.attestation.is_some() || trust.allow_unattested,
                "that ComC is {} and has no quote. To rehearse, give --allow-unattested",
                replica.comc.mode
            );
            admit_comc(trust, replica.comc.clone())?;
        }
        (Party::Witness(it), _) => {
            append_new(&mut trust.witnesses, [TrustedWitness::new(it.name.clone(), it.key, it.operators_own)])
        }
    }
    trust.validate()?;
    match earlier {
        Some(position) => installation.parties[position] = party,
        None => installation.parties.push(party),
    }
    Ok(())
}

fn check(installation: &Installation) -> Result<()> {
    installation.operator()?;
    let trust: &Trust = &installation.trust;
    let highest = trust.comcs.iter().map(|comc| comc.share).max().unwrap_or(1);
    if let Some(share) = (1..=highest).find(|share| trust.replicas(*share).next().is_none()) {
        bail!("no public file is of a replica of share {share}");
    }
    let mut warnings = show::warnings(trust);
    if trust.witnesses.is_empty() {
        warnings.push("with no witness, that a log is complete is the operator's word".into());
    }
    warnings.iter().for_each(|warning| terminal::say(format_args!("warning: {warning}")));
    Ok(())
}
