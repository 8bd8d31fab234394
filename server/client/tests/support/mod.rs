//! Servers, ports and certificates for the tests of the client, the gateway and the sinks. All of it is on loopback.
#![allow(dead_code, reason = "three crates include this file, and each uses a part")]

use std::collections::{BTreeMap, HashSet};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use sealtrail_host::port::HeldPort;
use sealtrail_protocol::entry::{Entry, Header};
use sealtrail_protocol::{DeviceId, frame};
use serde_json::{Value, json};

pub const TOKEN: &str = "st_test_0123456789abcdef";

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A port that is ours, and that refuses connections until a server of ours listens on it.
pub struct Port(HeldPort, pub SocketAddr);

impl Port {
    pub fn reserve() -> Self {
        let held = HeldPort::new().unwrap();
        let address = held.address;
        Self(held, address)
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.1)
    }

    pub fn listen(&self) -> TcpListener {
        TcpListener::bind(self.1).unwrap()
    }

    pub fn await_server(&self) {
        wait_until("the server listens", || TcpStream::connect(self.1).is_ok());
    }
}

/// A child that is killed, with SIGKILL, when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Writes `ca.pem`, and `NAME.pem` and `NAME.key` for `server` (127.0.0.1) and for the client `sealtrail`.
pub fn make_certificates(folder: &Path) {
    let issue = |name: &str, extra: &str| {
        let arguments = format!(
            "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {extra}"
        );
        let made = Command::new("openssl").current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    };
    let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=";
    issue("ca", "");
    issue("other-ca", "");
    issue("server", &format!("{leaf}IP:127.0.0.1"));
    issue("sealtrail", &format!("{leaf}DNS:sealtrail"));
}

#[derive(Debug, Clone)]
pub struct Request {
    pub at: Instant,
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Response(u16, Vec<(&'static str, String)>, Vec<u8>);

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self(status, Vec::new(), body.into())
    }

    pub fn json(body: Value) -> Self {
        Self::new(200, body.to_string())
    }

    pub fn problem(status: u16, detail: &str) -> Self {
        Self::new(status, json!({ "status": status, "title": "Refused", "detail": detail }).to_string())
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.1.push((name, value.to_owned()));
        self
    }
}

/// An HTTP server that keeps every request that it has answered.
pub struct Http {
    pub url: String,
    server: Arc<tiny_http::Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Http {
    pub fn start(answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), answer)
    }

    pub fn on(listener: TcpListener, mut answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let url = format!("http://{}", listener.local_addr().unwrap());
        rustix::net::sockopt::set_tcp_nodelay(&listener, true).unwrap();
        let server = Arc::new(tiny_http::Server::from_listener(listener, None).unwrap());
        let http = Self { url, server: server.clone(), requests: Arc::default() };
        let requests = http.requests.clone();
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let Some(request) = read_request(&mut incoming) else { continue };
                let Response(status, headers, body) = answer(&request);
                requests.lock().unwrap().push(request);
                let mut response = tiny_http::Response::from_data(body).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
                }
                _ = incoming.respond(response);
            }
        });
        http
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// `None` if the sender died half way.
fn read_request(incoming: &mut tiny_http::Request) -> Option<Request> {
    let mut body = Vec::new();
    incoming.as_reader().read_to_end(&mut body).ok()?;
    let headers = incoming.headers().iter().map(|it| (it.field.to_string().to_lowercase(), it.value.to_string()));
    let method = incoming.method().to_string();
    let target = incoming.url().to_owned();
    let is_whole = body.len() >= incoming.body_length().unwrap_or(0);
    is_whole.then(|| Request { at: Instant::now(), method, target, headers: headers.collect(), body })
}

/// A frame with a good checksum. Its signature is filler: nothing under test verifies it.
pub fn frame(device: u8, index: u32, payload: &[u8]) -> Vec<u8> {
    let entry = Entry { header: Header { flags: 6, index, time: 1000 }, payload, x: [7; 16], s: [9; 32] };
    let mut out = Vec::new();
    frame::encode(DeviceId([device; 16]), &entry.encode(), &mut out);
    out
}

pub fn frames(device: u8, indexes: std::ops::Range<u32>) -> Vec<Vec<u8>> {
    indexes.map(|index| frame(device, index, format!("line {index}").as_bytes())).collect()
}

/// The frames of a stream, each with its zero.
pub fn split(stream: &[u8]) -> Vec<Vec<u8>> {
    stream.split_inclusive(|byte| *byte == 0).map(<[u8]>::to_vec).collect()
}

#[derive(Default)]
pub struct Store {
    /// Each distinct frame, in order of arrival.
    pub frames: Vec<Vec<u8>>,
    seen: HashSet<Vec<u8>>,
    /// Devices, by the byte that their id repeats, whose frames are refused.
    pub unknown: HashSet<u8>,
    /// Every request gets this status.
    pub failing: Option<u16>,
    pub body_limit: Option<usize>,
}

/// The ingest route.
pub struct Backend {
    pub http: Http,
    store: Arc<Mutex<Store>>,
}

impl Backend {
    pub fn start() -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn on(listener: TcpListener) -> Self {
        let store = Arc::<Mutex<Store>>::default();
        Self { store: store.clone(), http: Http::on(listener, move |request| store.lock().unwrap().ingest(request)) }
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    #[track_caller]
    pub fn await_frames(&self, frames: &[Vec<u8>]) {
        wait_until("the backend has the frames", || {
            let store = self.store();
            frames.iter().all(|frame| store.seen.contains(frame))
        });
    }
}

impl Store {
    /// As a restore from a backup that had only so many.
    pub fn forget_after(&mut self, count: usize) {
        self.frames.drain(count..).for_each(|frame| _ = self.seen.remove(&frame));
    }

    fn ingest(&mut self, request: &Request) -> Response {
        assert_eq!((&*request.method, &*request.target), ("POST", "/api/v1/frames"));
        assert_eq!(request.headers["content-type"], "application/octet-stream");
        match self.failing {
            _ if request.headers["authorization"] != format!("Bearer {TOKEN}") => Response::problem(401, "Bad token."),
            _ if request.body.len() > self.body_limit.unwrap_or(8 << 20) => Response::problem(413, "Too large."),
            Some(status) => Response::problem(status, "Not now."),
            None => Response::json(self.commit(&request.body)),
        }
    }

    fn commit(&mut self, body: &[u8]) -> Value {
        let mut accepted = 0;
        let mut duplicates = 0;
        let mut refused = BTreeMap::<u8, u64>::new();
        for encoded in split(body) {
            let (device, _) =
                frame::unwrap(&mut encoded[..encoded.len() - 1].to_vec()).expect("only whole frames come");
            if self.unknown.contains(&device.0[0]) {
                *refused.entry(device.0[0]).or_default() += 1;
            } else if self.seen.insert(encoded.clone()) {
                self.frames.push(encoded);
                accepted += 1;
            } else {
                duplicates += 1;
            }
        }
        let refusal = |(device, frames): (u8, u64)| {
            let device = format!("{device:02x}").repeat(16);
            json!({ "cause": "unknown_device", "device": device, "frames": frames, "detail": "No device has this id." })
        };
        let refused: Vec<_> = refused.into_iter().map(refusal).collect();
        json!({ "accepted": accepted, "duplicates": duplicates, "damaged": 0, "refused": refused })
    }
}
