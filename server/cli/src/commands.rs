//! The `sealtrail` command.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{
    actions, backend, check, comc, devices, doctor, export, findings, fleet, install, keygen, manual, provision,
    retention, rotate, search, send, service, sign, storage, tail, terminal, token, trust, up, watch, witness,
};

/// Logs that nobody can rewrite, signed on the smallest devices.
#[derive(Parser)]
#[command(
    name = "sealtrail",
    version,
    after_help = "Exit status: 0, or 2 for an error. audit, cat and verify also give 1 for findings\nand 3 while something is undecided, watch gives 1 at a rollback or a fork,\nactions if the record was altered, and doctor if it found something."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start PostgreSQL, six ComCs and the backend on this machine, for trying and testing
    Up(up::UpArgs),
    /// Make one party's keys and settings for production, and its public file for the others
    #[command(subcommand)]
    Init(install::InitCommand),
    /// Take up the installation's file on this host, and start its services
    Join(install::JoinArgs),
    /// Check the whole installation, and say what to do
    Doctor(doctor::DoctorArgs),
    /// Replace the backend's ledger key and export key while it runs
    Rotate(rotate::RotateArgs),
    /// Make a device's key, enrol its shares with the ComCs, and register it
    Provision(Box<provision::ProvisionArgs>),
    /// After a restore, register again the devices that this station provisioned and the backend lacks
    Register(provision::kept::RegisterArgs),
    /// Sign each line of a file or of standard input, and write frames to standard output
    Sign(sign::SignArgs),
    /// Upload frames from a file or from standard input
    Send(send::SendArgs),
    /// Sign this host's log files, journal and syslog, and carry them to the backend
    Agent(Box<sealtrail_agent::command::AgentArgs>),
    /// Carry frames from serial ports, TCP, UDP, MQTT and LoRaWAN to the backend
    Gateway(sealtrail_gateway::command::GatewayArgs),
    /// Verify a device's log, or a fleet's, against the trust file, without taking the backend's word for it
    Audit(check::AuditArgs),
    /// Print the payloads of a device's verified log entries, one a line
    Cat(check::CatArgs),
    /// Search the entries of many devices, as one timeline
    Search(search::SearchArgs),
    /// List devices
    Devices(fleet::DevicesArgs),
    /// List findings, and explain those that have an innocent cause
    Findings(Box<findings::FindingsArgs>),
    /// Show and change a device's labels
    Label(fleet::LabelArgs),
    /// Follow the feed of entries, findings and checkpoints
    Tail(tail::TailArgs),
    /// Write devices' logs and their evidence to a bundle
    Export(export::ExportArgs),
    /// Check a bundle, with no network and no database
    Verify(sealtrail_checker::VerifyArgs),
    /// Print the ledger's latest checkpoint, to keep elsewhere
    Checkpoint(check::CheckpointArgs),
    /// Check each new checkpoint against the last, and stop at a rollback or a fork
    Watch(watch::WatchArgs),
    /// Follow the ledger from outside, and sign what it holds of each device
    Witness(witness::WitnessArgs),
    /// Sign, as an officer, that a restore lost leaves and that a new ledger starts
    RecordRestore(witness::restore::RestoreArgs),
    /// Destroy some entries' payloads, under an officer's order
    Erase(retention::EraseArgs),
    /// Drop the start of a log, under an officer's order
    Expire(retention::ExpireArgs),
    /// Erase and expire by age, as a policy says
    #[command(subcommand)]
    Retention(retention::PolicyCommand),
    /// Place, release and list legal holds, which forbid erasure and expiry
    #[command(subcommand)]
    Hold(retention::HoldCommand),
    /// List a device's orders, and sign a former officer's again
    #[command(subcommand)]
    Order(retention::OrderCommand),
    /// Stop waiting for the heartbeat of a lost or scrapped device
    Retire(service::Common),
    /// Put devices in service or in stock, pause them, and change their heartbeat
    #[command(subcommand)]
    Service(service::ServiceCommand),
    /// Store a device's coming commitments, so that its entries verify with every ComC away
    Prefetch(devices::PrefetchArgs),
    /// Print the compromise declarations in force, as `sealtrail trust` imports them
    Declarations(sealtrail_client::ClientArgs),
    /// Make, list and revoke API tokens
    Token(token::TokenArgs),
    /// Show and check the record of who did what
    Actions(actions::ActionsArgs),
    /// Show and change the trust file
    Trust(trust::TrustArgs),
    /// Make a key for a provisioner, a backend, a witness or an officer
    Keygen(keygen::KeygenArgs),
    /// Set up and run a commitment server
    Comc(comc::ComcArgs),
    /// Bring the database's schema up to date
    Migrate(backend::MigrateArgs),
    /// Show the disk that the log takes, and how far a migration has got
    Storage(sealtrail_client::ClientArgs),
    /// Close every segment now, move old ones to the bucket, purge what orders destroyed, and give the disk back
    Compact(sealtrail_client::ClientArgs),
    /// Run the backend on an existing PostgreSQL
    Serve(backend::ServeArgs),
    /// Print the REST API's OpenAPI document
    Openapi,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: std::path::PathBuf },
}

fn run(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Agent(args) => return sealtrail_agent::command::run(&args),
        Command::Audit(args) => return check::audit(&args),
        Command::Cat(args) => return check::cat(&args),
        Command::Export(args) => return export::run(&args),
        Command::Verify(args) => return sealtrail_checker::run(&args),
        Command::Watch(args) => return watch::run(&args),
        Command::Actions(args) => return actions::run(&args),
        Command::Doctor(args) => return doctor::run(&args),
        Command::Up(args) => up::run(&args),
        Command::Init(command) => install::init(command),
        Command::Join(args) => install::join(&args),
        Command::Rotate(args) => rotate::run(&args),
        Command::Register(args) => provision::kept::register(&args),
        Command::Provision(args) => provision::run(&args),
        Command::Sign(args) => sign::run(args),
        Command::Send(args) => send::run(&args),
        Command::Gateway(args) => {
            terminal::start_log();
            sealtrail_gateway::command::run(&args)
        }
        Command::Search(args) => search::run(&args),
        Command::Devices(args) => fleet::devices(&args),
        Command::Findings(args) => findings::run(&args),
        Command::Label(args) => fleet::label(&args),
        Command::Tail(args) => tail::run(&args),
        Command::Checkpoint(args) => check::print_checkpoint(&args),
        Command::Witness(args) => witness::run(&args),
        Command::RecordRestore(args) => witness::restore::record(&args),
        Command::Erase(args) => retention::erase(&args),
        Command::Expire(args) => retention::expire(&args),
        Command::Retention(command) => retention::apply(&command),
        Command::Hold(command) => retention::hold(&command),
        Command::Order(command) => retention::order(&command),
        Command::Retire(args) => service::retire(&args),
        Command::Service(command) => service::run(&command),
        Command::Prefetch(args) => devices::prefetch(&args),
        Command::Declarations(args) => devices::print_declarations(&args),
        Command::Token(args) => token::run(&args),
        Command::Trust(args) => trust::run(args),
        Command::Keygen(args) => keygen::run(&args),
        Command::Comc(args) => comc::run(args),
        Command::Migrate(args) => backend::migrate(&args),
        Command::Storage(args) => storage::show(&args),
        Command::Compact(args) => storage::compact(&args),
        Command::Serve(args) => backend::serve(&args),
        Command::Openapi => terminal::print(sealtrail_backend::openapi()),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::pages(&folder),
    }
    .map(|()| 0)
}

pub fn main() -> ExitCode {
    sealtrail_checker::exit_code("sealtrail", run(Cli::parse().command))
}

#[test]
fn the_commands_and_their_options_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
