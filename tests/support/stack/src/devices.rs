//! Devices on a stack: real ones through the command line, and models whose seeds the test keeps.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::SigningKey;
use sealtrail_comc_client::{CallerKey, Directory, Enroller, files};
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{DeviceId, Parameters, Registration, key_file};
use sealtrail_testkit::Device;
use sealtrail_verifier::Trust;
use serde_json::json;

use crate::Stack;

impl Stack {
    /// `sealtrail provision`, with the key in `NAME.key`.
    #[track_caller]
    pub fn provision(&self, name: &str, options: &[&str]) {
        self.run(&[&["provision", name, "--key-out", &format!("{name}.key")], options].concat()).expect(0);
    }

    /// `sealtrail sign` with `NAME.key`. It gives the frames.
    #[track_caller]
    pub fn sign(&self, name: &str, lines: impl AsRef<[u8]>) -> Vec<u8> {
        self.pipe(&["sign", "--key", &format!("{name}.key")], lines.as_ref()).expect(0).stdout
    }

    pub fn id(&self, name: &str) -> DeviceId {
        let page: serde_json::Value = self.client.get("/devices", &[("name", name)]).expect("a list of devices");
        page["devices"][0]["id"].as_str().and_then(|id| id.parse().ok()).unwrap_or_else(|| panic!("no device {name}"))
    }

    pub fn trust(&self) -> Trust {
        Trust::parse(self.read("trust.json").as_bytes()).expect("a sound trust file")
    }

    /// Provisions a device whose model can sign anything at any index.
    pub fn model(&self, name: &str, parameters: Parameters) -> Device {
        self.models([Profile { name: name.into(), ..Profile::default() }], parameters).remove(0)
    }

    pub fn models(&self, profiles: impl IntoIterator<Item = Profile>, parameters: Parameters) -> Vec<Device> {
        let devices = self.enrol(profiles, parameters);
        for device in &devices {
            self.post("/devices", &json!({ "registration": BASE64_STANDARD.encode(device.registration.encode()) }));
        }
        devices
    }

    /// Models that the ComCs know, and the backend does not.
    pub fn enrol(&self, profiles: impl IntoIterator<Item = Profile>, parameters: Parameters) -> Vec<Device> {
        let path = |variable: &str| Path::new(&self.env[variable]);
        let key =
            files::read_key(path("SEALTRAIL_PROVISIONER_KEY"), key_file::PROVISIONER).expect("the provisioner's key");
        let directory = Directory::load(path("SEALTRAIL_COMCS")).expect("the ComCs' addresses");
        let caller = CallerKey::load(path("SEALTRAIL_CALLER_KEY")).expect("the provisioner's caller key");
        let enroller =
            Enroller::new(&self.trust(), &directory, &caller, parameters.shares).expect("ComCs that take seeds");
        let provision = |profile| {
            let secrets = Provisioned::generate(parameters, |bytes| getrandom::fill(bytes).expect("randomness"))
                .expect("valid parameters");
            let registration = Registration::sign(secrets.record.clone(), profile, &SigningKey::from_bytes(&key))
                .expect("a valid name");
            enroller.enrol(&registration, &secrets.shares).expect("every ComC takes its share");

            Device::new(registration, secrets)
        };
        profiles.into_iter().map(provision).collect()
    }
}
