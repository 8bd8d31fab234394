//! Making the database and its two roles, with `psql`.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::User;
use percent_encoding::percent_decode_str;
use url::Url;

const SCRIPT: &str = include_str!("../../../../deploy/database.sql");

pub struct Urls {
    pub owner: String,
    pub backend: String,
}

/// `admin` may create roles and databases. Without it, this host's own server is asked as the user `postgres`.
pub fn create(admin: Option<&str>, owner_password: &str, backend_password: &str) -> Result<Urls> {
    // The parser's message may quote the password.
    let parse =
        |text: &str| Url::parse(text.trim()).ok().filter(|url| url.scheme().starts_with("postgres") && url.has_host());
    let admin = admin.map(|text| parse(text).context("--database is not a postgres:// URL with a host")).transpose()?;
    let mut psql = admin.as_ref().map_or_else(psql_by_peer, |url| Ok(psql_by_url(url)))?;
    psql.env("OWNER_PASSWORD", owner_password).env("BACKEND_PASSWORD", backend_password);
    let port = run(&mut psql, &format!("{SCRIPT}\nSHOW port;\n"))?;

    let server = admin.map_or_else(|| Url::parse(&format!("postgresql://localhost:{}", port.trim())), Ok)?;
    let as_role = |role, password| {
        let mut url = server.clone();
        url.set_username(role)
            .and_then(|()| url.set_password(Some(password)))
            .map_err(|()| anyhow!("--database names no host"))?;
        url.set_path("sealtrail");
        anyhow::Ok(url.into())
    };
    Ok(Urls {
        owner: as_role("sealtrail_owner", owner_password)?,
        backend: as_role("sealtrail_backend", backend_password)?,
    })
}

fn psql_by_peer() -> Result<Command> {
    let user = User::from_name("postgres")?.context("this host has no PostgreSQL: install it, or give --database")?;
    let mut psql = Command::new("psql");
    psql.uid(user.uid.as_raw()).gid(user.gid.as_raw()).current_dir("/").env("HOME", user.dir);
    Ok(psql)
}

/// Other users can read a command line, so the password goes in a variable.
fn psql_by_url(url: &Url) -> Command {
    let mut psql = Command::new("psql");
    if let Some(password) = url.password() {
        psql.env("PGPASSWORD", &*percent_decode_str(password).decode_utf8_lossy());
    }
    let mut bare = url.clone();
    _ = bare.set_password(None);
    if bare.path().len() <= 1 {
        bare.set_path("postgres");
    }
    psql.arg("--dbname").arg(bare.as_str());
    psql
}

fn run(psql: &mut Command, script: &str) -> Result<String> {
    psql.args(["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only", "--set=VERBOSITY=terse"]);
    let started = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child =
        started.context("cannot run psql. It takes root and `postgresql`, or --database and `postgresql-client`")?;
    // If it could not connect it has gone, and its own words say why.
    _ = child.stdin.take().context("psql has no input")?.write_all(script.as_bytes());
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "cannot make the database: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
