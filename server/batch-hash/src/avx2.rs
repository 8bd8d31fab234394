//! Eight sponges side by side, as two states of four 64-bit slots. The second hides the first one's latency.

use std::arch::x86_64::{
    __m256i, _mm256_andnot_si256, _mm256_extract_epi64, _mm256_or_si256, _mm256_set_epi64x, _mm256_set1_epi64x,
    _mm256_slli_epi64, _mm256_srli_epi64, _mm256_xor_si256,
};

use crate::Message;

const SLOTS: usize = 8;

/// Ascon-Hash256's state after its first permutation (NIST SP 800-232).
const START: [u64; 5] =
    [0x9b1e5494e934d681, 0x4bc3a01e333751d2, 0xae65396c6b34b81a, 0x3c7fd4a4d56a4db3, 0x1a5c464906c5976d];

/// One word of the rate for each sponge.
type Step = [[u8; 8]; SLOTS];

#[target_feature(enable = "avx2")]
pub fn digests(messages: &[Message]) -> Vec<[u8; 32]> {
    // A group takes as long as its longest message, so like lengths go together.
    let blocks = |message: &Message| message.iter().map(|part| part.len()).sum::<usize>() / 8 + 1;
    let mut order: Vec<_> = messages.iter().map(blocks).zip(0..).collect();
    order.sort_unstable();

    let mut out = vec![[0; 32]; messages.len()];
    let mut steps = Vec::<Step>::new();
    let mut padded = Vec::new();
    for group in order.chunks(SLOTS) {
        // Squeezing is absorbing zeros, so a digest is the rate after the last block and after each of three more steps.
        steps.clear();
        steps.resize(group[group.len() - 1].0 + 3, Step::default());
        for (slot, &(blocks, at)) in group.iter().enumerate() {
            padded.clear();
            messages[at].iter().for_each(|part| padded.extend_from_slice(part));
            padded.push(1);
            padded.resize(8 * blocks, 0);
            steps.iter_mut().zip(padded.as_chunks().0).for_each(|(step, block)| step[slot] = *block);
        }
        absorb(&mut steps);
        for (slot, &(blocks, at)) in group.iter().enumerate() {
            out[at].as_chunks_mut().0.iter_mut().zip(&steps[blocks - 1..]).for_each(|(word, step)| *word = step[slot]);
        }
    }
    out
}

/// Absorbs each step, and leaves in its place the rate that follows it.
#[target_feature(enable = "avx2")]
fn absorb(steps: &mut [Step]) {
    let mut states = [START.map(|word| _mm256_set1_epi64x(word as i64)); 2];
    for step in steps {
        for (state, words) in states.iter_mut().zip(step.as_chunks::<4>().0) {
            let [a, b, c, d] = words.map(i64::from_le_bytes);
            state[0] = _mm256_xor_si256(state[0], _mm256_set_epi64x(d, c, b, a));
        }
        for number in 0..12 {
            let constant = _mm256_set1_epi64x(0xf0 - 0x0f * number);
            states = [round(states[0], constant), round(states[1], constant)];
        }
        for ([rate, ..], words) in states.into_iter().zip(step.as_chunks_mut::<4>().0) {
            let (a, b) = (_mm256_extract_epi64::<0>(rate), _mm256_extract_epi64::<1>(rate));
            *words = [a, b, _mm256_extract_epi64::<2>(rate), _mm256_extract_epi64::<3>(rate)].map(i64::to_le_bytes);
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn round([x0, x1, x2, x3, x4]: [__m256i; 5], constant: __m256i) -> [__m256i; 5] {
    let xor = |a, b| _mm256_xor_si256(a, b);
    let chi = |a, b, c| xor(a, _mm256_andnot_si256(b, c));
    let (x0, x2, x4) = (xor(x0, x4), xor(xor(x2, constant), x1), xor(x4, x3));
    let [y0, y1, y2, y3, y4] = [chi(x0, x1, x2), chi(x1, x2, x3), chi(x2, x3, x4), chi(x3, x4, x0), chi(x4, x0, x1)];

    macro_rules! rotate {
        ($x:expr, $bits:literal) => {
            _mm256_or_si256(_mm256_srli_epi64::<$bits>($x), _mm256_slli_epi64::<{ 64 - $bits }>($x))
        };
    }
    macro_rules! diffuse {
        ($x:expr, $first:literal, $second:literal) => {{
            let x = $x;
            xor(x, xor(rotate!(x, $first), rotate!(x, $second)))
        }};
    }
    [
        diffuse!(xor(y0, y4), 19, 28),
        diffuse!(xor(y1, y0), 61, 39),
        diffuse!(xor(y2, _mm256_set1_epi64x(-1)), 1, 6),
        diffuse!(xor(y3, y2), 10, 17),
        diffuse!(y4, 7, 41),
    ]
}
