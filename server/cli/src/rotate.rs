//! `sealtrail rotate`. At every step the key files fit the trust file, so a backend can start, and this can be run again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use sealtrail_api::diagnosis::Diagnosis;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_comc_client::files;
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::standing::LastCheckpoint;
use serde::{Deserialize, Serialize};

use crate::keygen::{self, Kind};
use crate::terminal;
use crate::trust::edit::{End, set_key};
use crate::trust::{KeyKind, TrustFile, update};

const PATIENCE: Duration = Duration::from_secs(30);
const KINDS: [(Kind, KeyKind); 2] = [(Kind::Export, KeyKind::Export), (Kind::Ledger, KeyKind::Ledger)];

#[derive(clap::Args)]
pub struct RotateArgs {
    /// The update of the trust file to write, for everybody else who keeps one
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// Only make the new keys and add them to the trust file, so that others can follow before they are used
    #[arg(long)]
    prepare: bool,
    /// The folder with the backend's ledger.key and export.key
    #[arg(long, value_name = "DIR", env = "SEALTRAIL_KEYS", default_value = "/etc/sealtrail/keys")]
    keys: PathBuf,
    #[command(flatten)]
    trust: TrustFile,
    #[command(flatten)]
    client: ClientArgs,
}

/// It lies beside the keys until the rotation has ended, and holds no secret.
#[derive(Serialize, Deserialize)]
struct Rotation {
    version: u64,
    before: Trust,
    origin: String,
    /// The public halves, in the order of [`KINDS`].
    old_keys: [String; 2],
}

impl RotateArgs {
    fn key(&self, kind: Kind) -> PathBuf {
        self.keys.join(format!("{}.key", kind.name()))
    }

    fn next_key(&self, kind: Kind) -> PathBuf {
        self.key(kind).with_added_extension("next")
    }
}

pub fn run(args: &RotateArgs) -> Result<()> {
    let client = args.client.connect()?;
    let turn = fs::File::open(&args.keys).with_context(|| format!("cannot open {}", args.keys.display()))?;
    ensure!(turn.try_lock().is_ok(), "another rotation is at work in {}", args.keys.display());
    let notes = args.keys.join("rotation.json");
    if !notes.exists() {
        files::write_json(&notes, &begin(args, &client)?)?;
    }
    let rotation: Rotation = files::read_versioned(&notes, "the notes of a rotation")?;

    let mut trust = add_new_keys(args, &rotation)?;
    if !args.prepare {
        let finished = switch(args, &client, &trust, &rotation);
        trust = finished.context("the rotation is not finished. Put that right, and run the same command again")?;
    }
    update::write(&args.out, &rotation.before, &trust)?;
    fs::remove_file(&notes)?;
    terminal::say(match args.prepare {
        true => "The new keys are in the trust file. Once the others have followed, run `sealtrail rotate` again.",
        false => {
            "The backend signs with the new keys. Back them up, and copy them with the trust file to any other backend."
        }
    });
    Ok(())
}

fn begin(args: &RotateArgs, client: &Client) -> Result<Rotation> {
    ensure!(!args.out.exists(), "{} exists, and somebody may still need it: name another file", args.out.display());
    ensure!(files::folder_of(&args.out).is_dir(), "there is no folder for {}", args.out.display());
    ensure!(
        !args.prepare || !args.next_key(Kind::Ledger).exists(),
        "new keys are prepared already. Take them into use by leaving out --prepare"
    );
    let before = args.trust.load()?;
    await_trust(client, &before, Duration::from_secs(3))?;
    let latest = latest(client, &before)?;
    let origin = latest.origin().to_owned();
    let [export, ledger] = KINDS.map(|(kind, _)| keygen::public_half(kind, &args.key(kind), Some(&origin)));
    let old_keys = [export?, ledger?];
    ensure!(
        is_signed_by(&latest, &old_keys[1], &before),
        "the backend does not sign with the keys in {}",
        args.keys.display()
    );
    for (kind, _) in KINDS {
        keygen::read_or_create(kind, &args.next_key(kind))?;
    }
    Ok(Rotation { version: 1, before, origin, old_keys })
}

/// The public half of the next key, wherever that lies by now.
fn new_key(args: &RotateArgs, kind: Kind, origin: &str) -> Result<String> {
    let file = Some(args.next_key(kind)).filter(|next| next.exists()).unwrap_or_else(|| args.key(kind));
    keygen::public_half(kind, &file, Some(origin))
}

fn add_new_keys(args: &RotateArgs, rotation: &Rotation) -> Result<Trust> {
    args.trust.update(|trust| {
        KINDS
            .into_iter()
            .try_for_each(|(kind, listed)| set_key(trust, listed, &new_key(args, kind, &rotation.origin)?, None))
    })
}

fn switch(args: &RotateArgs, client: &Client, trust: &Trust, rotation: &Rotation) -> Result<Trust> {
    await_trust(client, trust, PATIENCE)?;
    for (kind, _) in KINDS {
        put_in_place(&args.next_key(kind), &args.key(kind))?;
    }
    let new_ledger_key = new_key(args, Kind::Ledger, &rotation.origin)?;
    let signed_anew = || Ok(Some(latest(client, trust)?).filter(|it| is_signed_by(it, &new_ledger_key, trust)));
    let last = poll(PATIENCE, signed_anew)?.context("the backend does not sign with the new key. Its log says why")?;

    // Nothing that the old keys signed lies beyond this checkpoint.
    let retired = args.trust.update(|trust| {
        for ((_, listed), old) in KINDS.into_iter().zip(&rotation.old_keys) {
            set_key(trust, listed, old, Some(End::RetiredUnlessEarlier(LastCheckpoint(last.clone()))))?;
        }
        Ok(())
    })?;
    await_trust(client, &retired, PATIENCE)?;
    Ok(retired)
}

/// Not a rename: the file keeps the owner and the permissions by which the backend reads it.
fn put_in_place(next: &Path, key: &Path) -> Result<()> {
    if next.exists() {
        files::replace(key, files::read_text(next)?.as_bytes(), files::PRIVATE)?;
        fs::remove_file(next)?;
    }
    Ok(())
}

fn latest(client: &Client, trust: &Trust) -> Result<Checkpoint> {
    Checkpoint::verify(&client.get_bytes("/checkpoints/latest", &[])?, trust).context("the backend's checkpoint")
}

fn is_signed_by(checkpoint: &Checkpoint, key: &str, trust: &Trust) -> bool {
    let mut alone = trust.clone();
    alone.ledger_keys.retain(|trusted| trusted.key == key);
    Checkpoint::verify(checkpoint.note().as_bytes(), &alone).is_ok()
}

fn await_trust(client: &Client, trust: &Trust, patience: Duration) -> Result<()> {
    let has_it = || Ok((client.get::<Diagnosis>("/diagnosis", &[])?.trust == trust.common_fingerprint()).then_some(()));
    if poll(patience, has_it)?.is_none() {
        bail!("the backend reads another trust file. Run this on its host, with SEALTRAIL_TRUST naming its own");
    }
    Ok(())
}

fn poll<T>(patience: Duration, attempt: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    let start = Instant::now();
    loop {
        match attempt()? {
            None if start.elapsed() < patience => std::thread::sleep(Duration::from_millis(200)),
            outcome => return Ok(outcome),
        }
    }
}
