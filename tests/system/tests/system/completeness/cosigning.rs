//! Checkpoints cosigned by `litewitness`, a C2SP witness that is not ours.

use std::fs;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_stack::{HeldPort, Running, Stack, repository, run, wait_for};
use sha2::{Digest, Sha256};

use super::log;

const NAME: &str = "witness.example/lite";

fn command(stack: &Stack, program: &str, arguments: &[&str]) -> Command {
    let built = repository().join("target/tools/litewitness").join(program);
    let mut command = Command::new(if built.exists() { built } else { program.into() });
    command.args(arguments).current_dir(stack.path("")).env("SSH_AUTH_SOCK", stack.path("agent"));
    command
}

/// Gives its processes, its verifier key and its URL.
fn start(stack: &Stack) -> ([Running; 2], String, String) {
    let step = |program, arguments: &[&str]| run(&mut command(stack, program, arguments), b"").expect(0).text();
    let spawn = |mut command: Command| Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    step("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "lite"]);
    let agent = spawn(command(stack, "ssh-agent", &["-D", "-a", "agent"]));
    wait_for("the agent", || (run(&mut command(stack, "ssh-add", &["lite"]), b"").status == 0).then_some(()));
    let ledger_key = stack.trust().ledger_keys.remove(0).key;
    let origin = ledger_key.split('+').next().unwrap();
    step("witnessctl", &["add-log", "-origin", origin]);
    step("witnessctl", &["add-key", "-origin", origin, "-key", &ledger_key]);

    let fingerprint = step("ssh-keygen", &["-l", "-f", "lite"]);
    let held = HeldPort::new().unwrap();
    let address = held.address.to_string();
    let arguments =
        ["-name", NAME, "-ssh-agent", "agent", "-listen", &address, "-key", fingerprint.split(' ').nth(1).unwrap()];
    let witness = spawn(command(stack, "litewitness", &arguments));
    wait_for("litewitness", || TcpStream::connect(&address).ok());

    let blob = BASE64_STANDARD.decode(stack.read("lite.pub").split(' ').nth(1).unwrap()).unwrap();
    ([witness, agent], verifier_key(&blob[blob.len() - 32..]), format!("http://{address}"))
}

fn verifier_key(public: &[u8]) -> String {
    let key = [&[4], public].concat();
    let id = Sha256::digest([NAME.as_bytes(), b"\n", &key].concat());
    format!("{NAME}+{}+{}", hex::encode(&id[..4]), BASE64_STANDARD.encode(key))
}

#[test]
fn the_latest_cosigned_checkpoint_needs_no_token_follows_the_ledger_and_serves_as_a_kept_one() {
    crate::make("target/tools/litewitness/ready");
    let mut stack = Stack::start();
    let cosigned = |stack: &Stack| {
        let request = ureq::get(format!("{}/api/v1/checkpoints/cosigned", stack.env["SEALTRAIL_URL"]));
        request.config().proxy(None).build().call().ok().map(|mut reply| reply.body_mut().read_to_string().unwrap())
    };
    let await_size = |stack: &Stack, size: u64| {
        wait_for("a cosignature", || cosigned(stack).filter(|note| note.lines().nth(1) == Some(&size.to_string())))
    };
    let (_running, key, url) = start(&stack);
    let configure = |stack: &mut Stack, key: &str| {
        let settings = format!("cosign_interval = \"100ms\"\ncosigners = [\"{key} {url}\"]\n");
        fs::write(stack.path("backend.toml"), settings).unwrap();
        stack.restart();
    };
    stack.provision("pump", &[]);
    log(&stack, "pump", 5);

    configure(&mut stack, &verifier_key(&sealtrail_testkit::witness(1).key.0));
    wait_for("the refusal", || stack.read("backend.log").contains("no cosignature under that key").then_some(()));
    assert_eq!(cosigned(&stack), None);

    // The witness is now ahead of what the backend has on record, and says so with a 409.
    log(&stack, "pump", 5);
    configure(&mut stack, &key);
    await_size(&stack, 13);
    log(&stack, "pump", 5);
    let note = await_size(&stack, 19);
    assert!(note.lines().last().unwrap().starts_with(&format!("\u{2014} {NAME} ")));
    fs::write(stack.path("kept"), note).unwrap();
    assert_eq!(stack.audit_with("pump", &["--checkpoint", "kept"]).json["under_checkpoint"], 18);
}
