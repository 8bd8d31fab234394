//! The TCP listener with TLS.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use rustls::{ClientConnection, StreamOwned};
use sealtrail_client::net::tls;

use crate::harness::{Gateway, TCP, expect_acknowledged, spooled};
use crate::support::{Backend, frame, frames, make_certificates};

const SERVER: &str = "cert=server.pem,key=server.key";

fn connect(gateway: &Gateway, folder: &Path, identity: Option<&str>) -> StreamOwned<ClientConnection, TcpStream> {
    let files = identity.map(|name| ["pem", "key"].map(|kind| folder.join(format!("{name}.{kind}"))));
    let settings = tls(Some(&folder.join("ca.pem")), files.as_ref().map(|[cert, key]| (&**cert, &**key))).unwrap();
    let mut stream =
        StreamOwned::new(ClientConnection::new(settings, "127.0.0.1".try_into().unwrap()).unwrap(), gateway.connect());
    stream.sock.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.conn.complete_io(&mut stream.sock).unwrap();
    stream.sock.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    stream
}

fn openssl(folder: &Path, arguments: &str) {
    let run = Command::new("openssl").current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
}

/// Writes `empty.pem`, and `revoked.pem` with the certificate `sealtrail` on it.
fn revoke(folder: &Path) {
    fs::write(folder.join("ca.cnf"), "[ca]\ndefault_ca=d\n[d]\ndatabase=db\ncrlnumber=number\ndefault_md=sha256\n")
        .unwrap();
    fs::write(folder.join("db"), "").and_then(|()| fs::write(folder.join("number"), "01\n")).unwrap();
    openssl(folder, "ca -config ca.cnf -cert ca.pem -keyfile ca.key -gencrl -crldays 2 -out empty.pem");
    openssl(folder, "ca -config ca.cnf -cert ca.pem -keyfile ca.key -revoke sealtrail.pem");
    openssl(folder, "ca -config ca.cnf -cert ca.pem -keyfile ca.key -gencrl -crldays 2 -out revoked.pem");
}

#[test]
fn frames_are_carried_and_acknowledged_and_a_sender_need_not_say_that_it_closes() {
    let (folder, backend) = (tempfile::tempdir().unwrap(), Backend::start());
    make_certificates(folder.path());
    for (device, options, identity) in [(1, ",ca=ca.pem", Some("sealtrail")), (2, "", None)] {
        let gateway = Gateway::start(folder.path(), &backend.http.url, &format!("{TCP},{SERVER}{options}"));
        let mut stream = connect(&gateway, folder.path(), identity);
        let sent = [frames(device, 0..3), (3..9).map(|index| frame(device, index, &[b'x'; 60_000])).collect()].concat();
        stream.write_all(&sent.concat()).unwrap();
        expect_acknowledged(&mut stream, &sent);
        let last = frame(device, 9, b"without its zero");
        stream.write_all(last.strip_suffix(&[0]).unwrap()).unwrap();
        drop(stream);
        backend.await_frames(&[sent, vec![last]].concat());
    }
}

#[test]
fn a_device_with_no_certificate_anothers_or_a_revoked_one_gets_nothing_in() {
    let (folder, backend) = (tempfile::tempdir().unwrap(), Backend::start());
    let folder = folder.path();
    make_certificates(folder);
    revoke(folder);

    fs::write(folder.join("twice.pem"), fs::read(folder.join("revoked.pem")).unwrap().repeat(2)).unwrap();
    let mut refusing = Gateway::start(folder, &backend.http.url, &format!("{TCP},{SERVER},ca=ca.pem,crl=twice.pem"));
    refusing.await_log("keep only the newest", 1);
    assert!(!refusing.await_exit().success());

    for (options, identity, cause) in [
        ("ca=ca.pem", None, "no certificate"),
        ("ca=other-ca.pem", Some("sealtrail"), "not from the authority"),
        ("ca=ca.pem,crl=revoked.pem", Some("sealtrail"), "is revoked"),
    ] {
        let gateway = Gateway::start(folder, &backend.http.url, &format!("{TCP},{SERVER},{options}"));
        _ = connect(&gateway, folder, identity).write_all(&frame(1, 0, b"refused"));
        gateway.await_log(cause, 1);
    }
    let mut gateway = Gateway::start(folder, &backend.http.url, &format!("{TCP},{SERVER},ca=ca.pem,crl=revoked.pem"));
    gateway.connect().write_all(&frame(1, 0, b"in the clear")).unwrap();
    gateway.await_log("no TLS session", 1);
    assert!(spooled(folder, "waiting").is_empty() && backend.store().frames.is_empty());

    connect(&gateway, folder, Some("server")).write_all(&frame(1, 0, b"not revoked")).unwrap();
    backend.await_frames(&[frame(1, 0, b"not revoked")]);
    assert!(gateway.terminate().success());
}

#[test]
fn sighup_brings_a_new_list_of_revoked_certificates_and_a_broken_one_changes_nothing() {
    let (folder, backend) = (tempfile::tempdir().unwrap(), Backend::start());
    let folder = folder.path();
    make_certificates(folder);
    revoke(folder);
    let list = folder.join("list.pem");
    fs::copy(folder.join("empty.pem"), &list).unwrap();
    let gateway = Gateway::start(folder, &backend.http.url, &format!("{TCP},{SERVER},ca=ca.pem,crl=list.pem"));
    let mut open = connect(&gateway, folder, Some("server"));

    fs::write(&list, "half written").unwrap();
    gateway.signal(Signal::HUP);
    gateway.await_log("keeps its old certificates", 1);
    connect(&gateway, folder, Some("sealtrail")).write_all(&frame(1, 0, b"before")).unwrap();
    backend.await_frames(&[frame(1, 0, b"before")]);

    fs::copy(folder.join("revoked.pem"), &list).unwrap();
    gateway.signal(Signal::HUP);
    gateway.await_log("read its certificates again", 1);
    _ = connect(&gateway, folder, Some("sealtrail")).write_all(&frame(1, 1, b"refused"));
    gateway.await_log("is revoked", 1);
    open.write_all(&frame(2, 0, b"still open")).unwrap();
    expect_acknowledged(&mut open, &[frame(2, 0, b"still open")]);
}
