//! OpenID Connect's code flow with PKCE. Every call blocks.

use std::time::Duration;

use anyhow::Context;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm,
    CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use sealtrail_client::net;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::OidcConfig;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 1 << 20;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type Identity = IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

/// What the browser keeps while its person is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
    /// The console's page to come back to.
    pub page: String,
}

pub struct Provider<'c> {
    config: &'c OidcConfig,
    client: Client,
    signing_algorithms: Vec<CoreJwsSigningAlgorithm>,
}

impl<'c> Provider<'c> {
    /// Reads its endpoints and its keys, anew each time, since providers rotate those.
    pub fn discover(config: &'c OidcConfig, callback: &str) -> anyhow::Result<Self> {
        let metadata = CoreProviderMetadata::discover(&IssuerUrl::new(config.issuer.clone())?, &http(config))?;
        let signing_algorithms = metadata.id_token_signing_alg_values_supported().clone();
        let secret = config.client_secret()?.map(|secret| ClientSecret::new(secret.expose().into()));
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(config.client_id.clone()), secret)
            .set_redirect_uri(RedirectUrl::new(format!("{}{callback}", config.console_url))?);
        Ok(Self { config, client, signing_algorithms })
    }

    /// Where to send the browser.
    pub fn begin(&self, page: String) -> (String, Attempt) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = self
            .client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(self.config.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let attempt = Attempt {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
            page,
        };
        (url.into(), attempt)
    }

    /// Redeems the code, and gives the person's claims: those of the verified ID token, and any more from UserInfo.
    pub fn finish(&self, attempt: &Attempt, code: String) -> anyhow::Result<Value> {
        let http = http(self.config);
        let exchange = self.client.exchange_code(AuthorizationCode::new(code))?;
        let tokens = exchange.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier.clone())).request(&http)?;
        let identity: Identity = tokens.id_token().context("the provider gave no ID token")?.to_string().parse()?;
        let verifier = self.client.id_token_verifier().set_allowed_algs(self.signing_algorithms.clone());
        let verified = identity.claims(&verifier, &Nonce::new(attempt.nonce.clone()))?;

        let mut claims = json!(verified);
        let is_enough = [&self.config.groups_claim, "email"].iter().all(|name| claims.get(name).is_some());
        if !is_enough
            && let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> = request.request(&http)?;
            for (name, value) in json!(more).as_object().into_iter().flatten() {
                if claims.get(name).is_none() {
                    claims[name] = value.clone();
                }
            }
        }
        Ok(claims)
    }
}

fn http(config: &OidcConfig) -> impl Fn(HttpRequest) -> std::io::Result<HttpResponse> {
    |request| net::exchange(request, (config.ca_file.as_deref(), "`ca_file`"), PATIENCE, MAX_REPLY_BYTES)
}
