//! A private PostgreSQL on loopback.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use sealtrail_api::tokens::Role;
use sealtrail_backend::keys::read_seal;
use sealtrail_backend::schema::Owner;
use sealtrail_comc_client::files;
use sealtrail_host::port::HeldPort;

use super::folder::Folder;
use super::process::Process;
use crate::backend::block_on;

const BACKEND_ROLE: &str = "sealtrail_backend";
/// Recovery after a crash may replay gigabytes.
const START_PATIENCE: Duration = Duration::from_secs(300);
/// The last run's server may still be stopping.
const RETRY_PATIENCE: Duration = Duration::from_secs(8);

const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 512MB
max_wal_size = 4GB
log_checkpoints = off
log_error_verbosity = terse
log_min_error_statement = panic
";

pub struct Postgres<'f> {
    folder: &'f Folder,
    programs: Programs,
    passwords: [String; 2],
    port: HeldPort,
    process: Option<Process>,
}

impl<'f> Postgres<'f> {
    pub fn start(folder: &'f Folder) -> Result<Self> {
        let data = folder.path("postgres");
        let passwords = [folder.password("postgres.password")?, folder.password("backend/postgres.password")?];
        let port = HeldPort::new().context("no port is free for PostgreSQL")?;
        let mut postgres = Self { folder, programs: Programs::find(&data)?, passwords, port, process: None };
        if !data.exists() {
            postgres.initialise(&data)?;
        }
        let start = Instant::now();
        loop {
            match postgres.launch() {
                Err(_) if start.elapsed() < RETRY_PATIENCE => std::thread::sleep(Duration::from_millis(250)),
                launched => return launched.map(|()| postgres),
            }
        }
    }

    pub fn superuser_url(&self) -> String {
        format!("postgresql://postgres:{}@{}/sealtrail", self.passwords[0], self.port.address)
    }

    pub fn backend_url(&self) -> String {
        format!("postgresql://{BACKEND_ROLE}:{}@{}/sealtrail", self.passwords[1], self.port.address)
    }

    /// Brings the schema up to date.
    pub fn migrate(&self) -> Result<()> {
        block_on(async {
            let mut owner = Owner::connect(&self.superuser_url()).await?;
            owner.migrate(Some(BACKEND_ROLE)).await?;
            owner.close().await
        })
    }

    /// The folder's token of this role, which is made if there is none or it no longer counts.
    pub fn token(&self, role: Role) -> Result<String> {
        let folder = self.folder;
        let path = folder.path(&format!("{role}.token"));
        let seal = read_seal(&folder.path("backend/seal.key"))?;
        block_on(async {
            let mut owner = Owner::connect(&self.superuser_url()).await?;
            let mut token = fs::read_to_string(&path).unwrap_or_default();
            if !owner.is_live_token(&token, &seal).await? {
                token = owner.create_token(role.into(), role, Some(&seal)).await?;
                files::replace(&path, token.as_bytes(), files::PRIVATE)?;
            }
            owner.close().await.map(|()| token)
        })
    }

    pub fn restart_if_ended(&mut self) -> Result<()> {
        if self.process.as_mut().is_none_or(Process::has_ended) { self.launch() } else { Ok(()) }
    }

    fn launch(&mut self) -> Result<()> {
        let mut command = self.programs.command("postgres", &self.folder.path("postgres"))?;
        command.args(["-p", &self.port.address.port().to_string()]).stdout(Stdio::null());
        let url = self.superuser_url();
        let start = Instant::now();
        // SIGINT is PostgreSQL's fast shutdown.
        let process = self.process.insert(Process::start(command, self.folder, "postgres", Signal::SIGINT)?);
        while let Err(error) = block_on(async { Owner::connect(&url).await?.close().await }) {
            if process.has_ended() || start.elapsed() > START_PATIENCE {
                bail!("PostgreSQL did not start ({error}):\n{}", process.last_words());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// The cluster gets its name only once it is whole.
    fn initialise(&self, data: &Path) -> Result<()> {
        let draft = data.with_extension("new");
        if draft.exists() {
            fs::remove_dir_all(&draft)?;
        }
        fs::create_dir(&draft)?;
        let mut initdb = self.programs.command("initdb", &draft)?;
        run(
            initdb.args(["--username=postgres", "--auth=reject", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]),
            "",
        )?;
        File::options().append(true).open(draft.join("postgresql.conf"))?.write_all(SETTINGS.as_bytes())?;
        fs::write(draft.join("pg_hba.conf"), "host all all 127.0.0.1/32 scram-sha-256\n")?;

        let [superuser, backend] = &self.passwords;
        let statements = format!(
            "SET password_encryption = 'scram-sha-256'\nALTER ROLE postgres PASSWORD '{superuser}'\n\
             CREATE ROLE {BACKEND_ROLE} LOGIN PASSWORD '{backend}'\nCREATE DATABASE sealtrail\n"
        );
        let mut single_user = self.programs.command_with("postgres", &["--single"], &draft)?;
        run(single_user.args(["-c", "exit_on_error=on", "-c", "fsync=off", "postgres"]), &statements)?;
        run(self.programs.command("initdb", &draft)?.arg("--sync-only"), "")?;
        Ok(fs::rename(draft, data)?)
    }
}

fn run(command: &mut Command, input: &str) -> Result<()> {
    let name = command.get_program().display().to_string();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {name}"))?;
    child.stdin.take().context("no input")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

/// PostgreSQL's programs, and the user to run them as.
struct Programs {
    folder: PathBuf,
    /// PostgreSQL refuses to run as root.
    user: Option<User>,
}

impl Programs {
    /// Prefers the version that made `data`, then the newest of Debian's, then whatever is on the PATH.
    fn find(data: &Path) -> Result<Self> {
        let debian = Path::new("/usr/lib/postgresql");
        let version = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<u32>().ok();
        let mut versions: Vec<_> = fs::read_dir(debian).into_iter().flatten().flatten().filter_map(version).collect();
        let made_by = fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|text| text.trim().parse().ok());
        versions.sort_by_key(|version| std::cmp::Reverse((Some(*version) == made_by, *version)));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut folders =
            versions.iter().map(|version| debian.join(format!("{version}/bin"))).chain(std::env::split_paths(&path));
        let folder = folders.find(|folder| folder.join("initdb").exists() && folder.join("postgres").exists());
        let folder = folder
            .context("PostgreSQL's server is not installed: install `postgresql`, or put `initdb` on the PATH")?;

        let unprivileged = || ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
        let user = Uid::effective()
            .is_root()
            .then(|| unprivileged().context("there is no user `postgres` or `nobody` to run PostgreSQL as"));
        Ok(Self { folder, user: user.transpose()? })
    }

    /// Gives a folder and all in it to the user, unless it is theirs. A copy made by root is not.
    fn hand_over(&self, path: &Path) -> std::io::Result<()> {
        let metadata = path.symlink_metadata()?;
        let Some(user) =
            self.user.as_ref().filter(|user| user.uid.as_raw() != std::os::unix::fs::MetadataExt::uid(&metadata))
        else {
            return Ok(());
        };
        if metadata.is_dir() {
            fs::read_dir(path)?.try_for_each(|entry| self.hand_over(&entry?.path()))?;
        }
        std::os::unix::fs::lchown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
    }

    fn command(&self, program: &str, data: &Path) -> Result<Command> {
        self.command_with(program, &[], data)
    }

    /// The program, its first arguments, and `-D` with the data folder.
    fn command_with(&self, program: &str, first: &[&str], data: &Path) -> Result<Command> {
        let mut command = Command::new(self.folder.join(program));
        command.args(first).arg("-D").current_dir("/").env_clear().env("PATH", "/usr/bin:/bin");
        let Some(user) = &self.user else {
            command.arg(data);
            return Ok(command);
        };
        // The user may have no right to the folders above, and must not be given one. It gets the folder already open.
        self.hand_over(data)?;
        let opened = File::open(data)?;
        command.arg(format!("/proc/self/fd/{}", opened.as_raw_fd())).uid(user.uid.as_raw()).gid(user.gid.as_raw());
        // SAFETY: fcntl is a bare system call, which may be made between fork and exec.
        unsafe { command.pre_exec(move || Ok(fcntl(&opened, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)) };
        Ok(command)
    }
}
