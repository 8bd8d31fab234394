//! Ascon-Hash256 of many messages at once. Hashing is most of a verifier's work, and one message alone cannot use a
//! vector unit. Nothing here is secret.
#![deny(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;

use ascon_hash::{AsconHash256, Digest};

/// A message in parts, which are hashed as if joined.
pub type Message<'a> = [&'a [u8]; 3];

/// Fewer messages than this would leave too many slots idle.
#[cfg(target_arch = "x86_64")]
const FEWEST: usize = 3;

/// The digest of each message, in order.
pub fn digests(messages: &[Message]) -> Vec<[u8; 32]> {
    #[cfg(target_arch = "x86_64")]
    if messages.len() >= FEWEST && is_x86_feature_detected!("avx2") {
        // SAFETY: the function's only condition is that the processor has AVX2.
        #[allow(unsafe_code)]
        return unsafe { avx2::digests(messages) };
    }
    messages.iter().map(digest).collect()
}

fn digest(message: &Message) -> [u8; 32] {
    message.iter().fold(AsconHash256::new(), Digest::chain_update).finalize().into()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::{Message, digest, digests};

    #[test]
    fn any_mix_of_lengths_and_parts_gives_the_librarys_digests_in_order() {
        let mut rng = StdRng::seed_from_u64(1);
        let bytes: Vec<u8> = (0..70_000).map(|_| rng.random()).collect();
        for count in (0..40).chain([1000]) {
            let longest = [1, 9, 300, 66_000][count % 4].min(200_000 / (count + 1));
            let mut part = |()| &bytes[rng.random_range(0..4000)..][..rng.random_range(0..longest)];
            let messages: Vec<Message> = (0..count).map(|_| [(); 3].map(&mut part)).collect();
            assert!(digests(&messages) == messages.iter().map(digest).collect::<Vec<_>>(), "{count} messages");
        }
    }
}
