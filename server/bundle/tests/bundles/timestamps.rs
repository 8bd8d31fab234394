//! RFC 3161 tokens from `openssl ts`.

use std::fs;

use sealtrail_bundle::timestamp::{self, TokenError};
use sealtrail_bundle::{Request, StampedCheckpoint};
use sha2::{Digest, Sha256};

use crate::fixtures;
use crate::support::authority::{Authority, ELLIPTIC, RSA, openssl, request_token};
use crate::support::server::Server;
use crate::support::*;

#[test]
fn a_token_holds_only_for_its_digest_and_under_its_root() {
    let authorities = [Authority::start(ELLIPTIC), Authority::start(RSA)];
    for (ours, theirs) in [(0, 1), (1, 0)].map(|(a, b)| (&authorities[a], &authorities[b])) {
        let token = request_token(&ours.server, &[1; 32]).unwrap();
        let roots = [ours.root.clone()];
        let stamp = timestamp::verify(&token, &[1; 32], &roots).unwrap();
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        assert!(stamp.trusted && stamp.authority == "CN=Stamps" && now.abs_diff(stamp.time) < 60_000);
        assert!(!timestamp::verify(&token, &[1; 32], &[]).unwrap().trusted);
        assert_eq!(timestamp::verify(&token, &[2; 32], &roots), Err(TokenError::OtherData));
        let untrusted = timestamp::verify(&token, &[1; 32], std::slice::from_ref(&theirs.root));
        assert!(matches!(untrusted, Err(TokenError::Untrusted { .. })));

        let mut moved = token.clone();
        let mut unsigned = token.clone();
        let at = memchr::memmem::find(&token, &[1; 32]).unwrap();
        moved[at..at + 32].fill(2);
        *unsigned.last_mut().unwrap() ^= 1;
        assert_eq!(timestamp::verify(&moved, &[2; 32], &roots), Err(TokenError::BadSignature));
        assert_eq!(timestamp::verify(&unsigned, &[1; 32], &roots), Err(TokenError::BadSignature));

        fs::write(ours.folder.path().join("token"), token).unwrap();
        let digest = hex::encode([1; 32]);
        openssl(ours.folder.path(), &format!("ts -verify -digest {digest} -in token -token_in -CAfile root.pem"));
    }
}

#[test]
fn a_refusal_a_replay_and_a_web_page_are_each_named() {
    let authority = Authority::start(ELLIPTIC);
    request_token(&authority.server, &[1; 32]).unwrap();
    let cases = [
        (200, openssl(authority.folder.path(), "ts -reply -queryfile query"), "another request"),
        (200, vec![0x30, 5, 0x30, 3, 2, 1, 2], "refused, with status 2"),
        (200, b"<html>".into(), "not a timestamp"),
        (503, Vec::new(), "answered 503"),
    ];
    for (status, reply, words) in cases {
        let server = Server::start(move |_, _| (status, reply.clone()));
        let error = request_token(&server, &[1; 32]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_stamped_checkpoint_dates_the_entries_under_it_and_a_damaged_one_is_left_out() {
    let authority = Authority::start(ELLIPTIC);
    let mut store = Store::with_log(4);
    store.world.trust.timestamp_roots.push(authority.root.clone());
    let note = store.ledger.note();
    let token = request_token(&authority.server, &Sha256::digest(&note).into()).unwrap();
    store.stamped = Some(StampedCheckpoint { note, token });
    store.grow(4..9);
    let files = store.files(&Request::default());
    assert!(files.text("data/report.html").contains("4 of the entries here existed by"));
    assert!(files.verify(&store.world.trust).unwrap().contents.unwrap().checkpoint_timestamp.unwrap().trusted);

    store.stamped.as_mut().unwrap().token.pop();
    assert_eq!(store.outcome(&Request::default()).contents.unwrap().checkpoint_timestamp, None);
}

#[test]
fn a_token_from_another_bundle_or_an_unlisted_authority_fails_and_with_no_roots_it_is_marked() {
    let stamped = fixtures::clean();
    let mut trust = fixtures::trust();
    let mut other = Store::with_log(2).files(&Request::default());
    other.0.extend(stamped.0.clone().into_iter().filter(|(name, _)| name.starts_with("timestamp")));
    assert_eq!(faulty_files(&other.verify(&trust).unwrap()), ["timestamp.tst"]);

    trust.timestamp_roots = vec![Authority::start(ELLIPTIC).root.clone()];
    let outcome = stamped.verify(&trust).unwrap();
    assert_eq!(faulty_files(&outcome), ["timestamp.tst"]);
    assert!(!outcome.contents.unwrap().checkpoint_timestamp.unwrap().trusted);
    trust.timestamp_roots.clear();
    let outcome = stamped.verify(&trust).unwrap();
    assert!(outcome.exit_status(false) == 0 && !outcome.contents.unwrap().timestamp.unwrap().trusted);
}
