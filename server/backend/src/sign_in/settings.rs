//! The table `[oidc]` of the settings, and what a person's groups come to under it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use sealtrail_api::labels::Selector;
use sealtrail_api::tokens::Role;
use sealtrail_client::{Secret, net};
use serde::Deserialize;

const LONGEST_SESSION: Duration = Duration::from_secs(30 * 86_400);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcConfig {
    pub issuer: String,
    pub client_id: String,
    /// Without one, the backend is a public client, and PKCE alone binds the code.
    client_secret_file: Option<PathBuf>,
    /// The console's address as people's browsers see it.
    pub console_url: String,
    pub ca_file: Option<PathBuf>,
    /// Asked for beside `openid`.
    #[serde(default = "default_scopes")]
    pub scopes: Vec<String>,
    #[serde(default = "default_groups_claim")]
    pub groups_claim: String,
    #[serde(default = "default_session")]
    session: String,
    groups: Vec<Group>,
}

fn default_scopes() -> Vec<String> {
    vec!["profile".into(), "email".into()]
}

fn default_groups_claim() -> String {
    "groups".into()
}

fn default_session() -> String {
    "8h".into()
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub scope: Selector,
}

impl OidcConfig {
    /// Checks it, and takes its relative paths from this folder. It connects to nothing.
    pub fn checked(mut self, folder: &Path) -> anyhow::Result<Self> {
        for file in [&mut self.client_secret_file, &mut self.ca_file].into_iter().flatten() {
            *file = folder.join(&file);
        }
        self.issuer = self.issuer.trim().into();
        self.console_url = self.console_url.trim().trim_end_matches('/').into();
        for (name, url) in [("issuer", &self.issuer), ("console_url", &self.console_url)] {
            let url = net::http_url(url).map_err(|why| anyhow!("`{name}`: {why}"))?;
            let is_safe = url.scheme_str() == Some("https") || url.host().is_some_and(net::is_loopback);
            ensure!(is_safe && url.query().is_none(), "`{name}` must be https beyond loopback, and hold no query");
        }
        ensure!(!self.groups.is_empty(), "`groups` lists none, so nobody could sign in");
        if let Some(group) = self.groups.iter().find(|group| !group.role.includes(Role::Reader)) {
            anyhow::bail!(
                "the group {:?} needs a role that can use the console: reader, exporter, auditor or admin",
                group.name
            );
        }
        self.session_seconds()?;
        self.client_secret()?;
        Ok(self)
    }

    pub fn session_seconds(&self) -> anyhow::Result<u32> {
        let life = humantime::parse_duration(&self.session).ok();
        let life = life.filter(|life| (Duration::from_secs(1)..=LONGEST_SESSION).contains(life));
        Ok(life.context("`session` is a time from 1s to 30d, such as \"8h\"")?.as_secs() as u32)
    }

    /// Read each time, so that it can be replaced in place.
    pub fn client_secret(&self) -> anyhow::Result<Option<Secret>> {
        self.client_secret_file
            .as_deref()
            .map(Secret::from_file)
            .transpose()
            .context("`client_secret_file` cannot be read")
    }

    pub fn is_https(&self) -> bool {
        self.console_url.to_ascii_lowercase().starts_with("https:")
    }

    /// The first of the listed groups that a person is in, with the scopes of their later groups of the same role.
    pub fn rights(&self, memberships: &[String]) -> Option<Group> {
        let theirs = self.groups.iter().filter(|group| memberships.contains(&group.name)).cloned();
        theirs.reduce(|first, later| match either(&first.scope, &later.scope).filter(|_| later.role == first.role) {
            Some(scope) => Group { name: format!("{}, {}", first.name, later.name), scope, ..first },
            None => first,
        })
    }
}

/// The scope that takes in exactly the devices of both, if there is one.
fn either(one: &Selector, other: &Selector) -> Option<Selector> {
    let values = |scope: &Selector, key: &str| Selector::from_iter(scope.labels().filter(|it| it.key == key).cloned());
    let differing = one.keys().into_iter().filter(|key| values(one, key) != values(other, key)).count();
    if one.is_empty() || other.is_empty() {
        Some(Selector::default())
    } else {
        (one.keys() == other.keys() && differing <= 1).then(|| one.labels().chain(other.labels()).cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS: &str = "issuer = 'https://id.example'\nclient_id = 'x'\nconsole_url = 'https://logs.example/'
        groups = [
            { name = 'leeds', role = 'auditor', scope = ['site=leeds', 'kind=pump'] },
            { name = 'york', role = 'auditor', scope = ['site=york', 'kind=pump'] },
            { name = 'hull', role = 'auditor', scope = ['site=hull', 'kind=valve'] },
            { name = 'staff', role = 'reader' },
        ]";

    fn load(text: &str) -> anyhow::Result<OidcConfig> {
        toml::from_str::<OidcConfig>(text)?.checked(Path::new(""))
    }

    #[test]
    fn groups_add_up_only_where_that_gives_nothing_that_none_of_them_has() {
        let rights = |groups: &str| {
            let rights = load(SETTINGS).unwrap().rights(&Vec::from_iter(groups.split(' ').map(String::from)));
            rights.map_or("none".into(), |group| format!("{} {}", group.role, group.scope))
        };
        assert_eq!(rights("york leeds"), "auditor kind=pump,site=leeds,site=york");
        assert_eq!(rights("staff hull leeds"), "auditor kind=pump,site=leeds");
        assert_eq!([rights("staff"), rights("Staff guests")], ["reader ", "none"]);
    }

    #[test]
    fn unsafe_or_useless_settings_are_named() {
        for (right, wrong, cause) in [
            ("https://id", "http://id", "`issuer` must be https"),
            ("'reader'", "'ingest'", "can use the console"),
            ("client_id", "session = '8'\nclient_id", "`session` is a time"),
            ("scope =", "scopes =", "unknown field"),
        ] {
            let error = load(&SETTINGS.replace(right, wrong)).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
